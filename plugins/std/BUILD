load("//sdk/plugin:plugin.bzl", "opdock_plugin")
load("//tools:rules.bzl", "C_FLAGS")

opdock_plugin(
    name = "std",
    srcs = glob([
        "*.c",
        "*.h",
        "patterns/*",
    ]),
    copts = C_FLAGS,
    visibility = [
        "//:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = ["//sdk/plugin:opdock_sdk"],
)
