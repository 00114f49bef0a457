load("//core:layers.bzl", "core_layer")

core_layer(
    name = "dispatch",
    deps = [
        "base",
        "device",
        "loader",
        "op",
        "registry",
        "tensor",
    ],
)
