load("//tools:rules.bzl", "ABI_FLAGS", "od_c_library", "od_shared_library")

package(default_visibility = [
    "//:__pkg__",
    "//tests:__subpackages__",
])

filegroup(
    name = "header_files",
    srcs = glob(["include/opdock/*.h"]),
)

cc_library(
    name = "headers",
    hdrs = [":header_files"],
    strip_include_prefix = "include",
    visibility = [
        "//:__pkg__",
        "//sdk/cli:__pkg__",
        "//sdk/python:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = ["//include:host"],
)

cc_library(
    name = "session_state",
    hdrs = ["session_state.h"],
    visibility = ["//sdk/python:__pkg__"],
    deps = ["//include:host"],
)

# libtensorflow has its own copy, because it also needs the parts that are not exported.
od_c_library(
    name = "model_code",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    copts = ABI_FLAGS,
    visibility = ["//sdk/libtensorflow:__pkg__"],
    deps = [
        ":headers",
        "//sdk/common",
        "//sdk/plugin:opdock_sdk",
    ],
    alwayslink = True,
)

od_shared_library(
    name = "libopdock_model.so.1",
    libraries = ["//core:libopdock.so.1"],
    run_path = ".",
    visibility = [
        "//:__pkg__",
        "//sdk/python:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [":model_code"],
)

# What a host that reads models or .npy files depends on.
cc_library(
    name = "model",
    srcs = [":libopdock_model.so.1"],
    deps = [
        ":headers",
        "//core:opdock",
    ],
)

filegroup(
    name = "digits",
    srcs = glob(["examples/digits/*"]),
)

filegroup(
    name = "host_example",
    srcs = glob(["examples/host/*"]),
)
