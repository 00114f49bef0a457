load("//tools:rules.bzl", "od_c_library")

# The op list and the op rules that the GPU backends share. It knows nothing of any driver.
od_c_library(
    name = "gpu_common",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//plugins/cuda:__pkg__",
        "//plugins/vulkan:__pkg__",
        "//tests/plugins:__subpackages__",
    ],
    deps = ["//sdk/plugin:opdock_sdk"],
)
