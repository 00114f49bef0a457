load("//plugins/cuda:cuda.bzl", "NEEDS_CUDNN", "if_cudnn")
load("//sdk/plugin:plugin.bzl", "opdock_plugin")
load("//tools:rules.bzl", "C_FLAGS")

package(default_visibility = [
    "//:__pkg__",
    "//tests:__subpackages__",
])

opdock_plugin(
    name = "cudnn",
    srcs = glob([
        "*.c",
        "*.h",
    ]),
    copts = C_FLAGS,
    linkopts = ["-pthread"],
    target_compatible_with = NEEDS_CUDNN,
    deps = [
        "//plugins/gpu_common",
        "//sdk/plugin:opdock_sdk",
        "@opdock_cuda_toolkit//:headers",
    ],
)

filegroup(
    name = "if_available",
    srcs = if_cudnn([":cudnn.so"]),
)
