load("//sdk/plugin:plugin.bzl", "opdock_plugin")
load("//tools:rules.bzl", "C_FLAGS")

opdock_plugin(
    name = "tvm_ffi",
    srcs = glob([
        "*.c",
        "*.h",
    ]),
    copts = C_FLAGS,
    visibility = [
        "//:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//plugins/ffi:description",
        "//sdk/plugin:dlpack",
        "//sdk/plugin:opdock_sdk",
    ],
)
