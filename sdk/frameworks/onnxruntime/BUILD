load("//tools:rules.bzl", "od_c_library")

package(default_visibility = ["//sdk/frameworks:__pkg__"])

exports_files(
    ["onnxruntime_api.h"],
    visibility = ["//tests:__subpackages__"],
)

od_c_library(
    name = "onnxruntime",
    srcs = [
        "attrs.c",
        "attrs.h",
        "bridge.c",
        "onnxruntime_api.h",
        "runtime.h",
    ],
    deps = ["//sdk/frameworks/common"],
    alwayslink = True,
)
