load("//tools:rules.bzl", "od_c_library")

exports_files(["plans.h"])

# The op list and the op rules that the GPU backends share. It uses no driver's headers.
od_c_library(
    name = "gpu_common",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    linkopts = ["-ldl"],
    visibility = [
        "//plugins/cuda:__pkg__",
        "//plugins/cudnn:__pkg__",
        "//plugins/vulkan:__pkg__",
        "//tests/plugins:__subpackages__",
    ],
    deps = ["//sdk/plugin:opdock_sdk"],
)
