load("//core:layers.bzl", "core_layer")

core_layer(
    name = "op",
    deps = [
        "base",
        "device",
        "tensor",
    ],
)
