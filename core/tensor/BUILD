load("//core:layers.bzl", "core_layer")

core_layer(
    name = "tensor",
    deps = [
        "base",
        "device",
    ],
)
