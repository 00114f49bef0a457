load("//tools:rules.bzl", "od_c_library")

# What several of the SDK's host-side products share. It is not installed.
od_c_library(
    name = "common",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//sdk/cli:__pkg__",
        "//sdk/conformance:__pkg__",
        "//sdk/frameworks:__subpackages__",
        "//sdk/isolate:__pkg__",
        "//sdk/lock:__pkg__",
        "//sdk/model:__pkg__",
        "//sdk/python:__pkg__",
        "//sdk/tune:__pkg__",
    ],
    deps = ["//include:host"],
)
