load("//sdk/plugin:plugin.bzl", "opdock_plugin")
load("//tools:rules.bzl", "C_FLAGS")

opdock_plugin(
    name = "ffi",
    srcs = glob([
        "*.c",
        "*.h",
    ]),
    copts = C_FLAGS,
    linkopts = [
        "-ldl",
        "-pthread",
    ],
    visibility = [
        "//:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//sdk/plugin:opdock_sdk",
        "//third_party:ffi",
        "//third_party:inih",
    ],
)
