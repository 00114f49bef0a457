load("//tools:rules.bzl", "od_c_library")

package(default_visibility = ["//sdk/frameworks:__pkg__"])

exports_files(
    ["tensorflow_api.h"],
    visibility = ["//tests:__subpackages__"],
)

od_c_library(
    name = "tensorflow",
    srcs = [
        "bridge.c",
        "tensorflow_api.h",
    ],
    deps = ["//sdk/frameworks/common"],
    alwayslink = True,
)

od_c_library(
    name = "trigger",
    srcs = ["trigger.c"],
    deps = ["//sdk/frameworks/common:bridges_header"],
    alwayslink = True,
)
