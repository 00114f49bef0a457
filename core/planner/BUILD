load("//core:layers.bzl", "core_layer")

core_layer(
    name = "planner",
    deps = [
        "base",
        "device",
        "dispatch",
        "graph",
        "op",
        "tensor",
    ],
)
