load("//core:layers.bzl", "core_layer")

core_layer(
    name = "graph",
    deps = [
        "base",
        "dispatch",
        "op",
        "registry",
        "tensor",
    ],
)
