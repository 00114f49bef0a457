load("//tools:rules.bzl", "od_c_library")

package(default_visibility = ["//sdk/frameworks:__pkg__"])

exports_files(
    ["onnxruntime_api.h"],
    visibility = ["//tests:__subpackages__"],
)

# A plugin's ops as custom ops of ONNX Runtime's CPU provider.
od_c_library(
    name = "custom_ops",
    srcs = glob(
        ["*.c"],
        exclude = ["bridge.c"],
    ),
    hdrs = glob(["*.h"]),
    deps = ["//sdk/frameworks/common:calls"],
)

od_c_library(
    name = "onnxruntime",
    srcs = ["bridge.c"],
    deps = [":custom_ops"],
    alwayslink = True,
)

# OpdockExecutionProvider.
od_c_library(
    name = "provider",
    srcs = glob([
        "provider/**/*.c",
        "provider/**/*.h",
    ]),
    deps = [":custom_ops"],
    alwayslink = True,
)
