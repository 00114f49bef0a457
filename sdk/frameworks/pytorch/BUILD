load("//tools:rules.bzl", "od_c_library")

package(default_visibility = ["//sdk/frameworks:__pkg__"])

exports_files(
    ["torch_api.h"],
    visibility = ["//tests:__subpackages__"],
)

od_c_library(
    name = "pytorch",
    srcs = [
        "bridge.c",
        "torch_api.h",
    ],
    deps = ["//sdk/frameworks/common"],
    alwayslink = True,
)
