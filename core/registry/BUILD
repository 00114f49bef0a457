load("//core:layers.bzl", "core_layer")

core_layer(
    name = "registry",
    deps = [
        "base",
        "device",
        "op",
    ],
)
