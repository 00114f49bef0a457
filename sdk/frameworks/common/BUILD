load("//tools:rules.bzl", "od_c_library")

package(default_visibility = ["//sdk/frameworks:__subpackages__"])

exports_files(
    ["bridges.h"],
    visibility = ["//tests:__subpackages__"],
)

INTEROP = [
    "cuda_sharing.*",
    "dtype_map.h",
    "symbols.*",
]

# Exchanges tensors with another library. The Python extension uses it for DLPack.
od_c_library(
    name = "interop",
    srcs = [
        "cuda_sharing.c",
        "symbols.c",
    ],
    hdrs = glob(
        INTEROP,
        exclude = ["*.c"],
    ),
    visibility = ["//sdk/python:__pkg__"],
    deps = ["//include:host"],
)

# The functions that libopdock_bridges.so exports.
cc_library(
    name = "bridges_header",
    hdrs = ["bridges.h"],
    deps = ["//include:host"],
)

# Runs an op on a framework's tensors. Every bridge is built on it.
od_c_library(
    name = "calls",
    srcs = glob(
        ["*.c"],
        exclude = INTEROP + ["closure.c"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["closure.h"],
    ),
    deps = [
        ":interop",
        "//sdk/common",
        "//sdk/plugin:opdock_sdk",
    ],
    alwayslink = True,
)

# The same, for a framework whose callbacks have no user data.
od_c_library(
    name = "common",
    srcs = ["closure.c"],
    hdrs = ["closure.h"],
    deps = [
        ":calls",
        "//third_party:ffi",
    ],
    alwayslink = True,
)
