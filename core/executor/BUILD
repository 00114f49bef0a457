load("//core:layers.bzl", "core_layer")

core_layer(
    name = "executor",
    deps = [
        "base",
        "device",
        "dispatch",
        "planner",
    ],
)
