load("//core:layers.bzl", "core_layer")

core_layer(
    name = "base",
    deps = [],
)
