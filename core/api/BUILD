load("//core:layers.bzl", "core_layer")

core_layer(
    name = "api",
    deps = [
        "base",
        "device",
        "dispatch",
        "executor",
        "graph",
        "loader",
        "op",
        "planner",
        "registry",
        "tensor",
    ],
)
