load("//tools:rules.bzl", "RELEASE", "od_c_library")

package(default_visibility = ["//tools:plugin_authors"])

exports_files(
    [
        "examples/rms_norm/rms_norm.cu",
        "examples/toy_device/toy_device.c",
        "plugin.lds",
        "template/my_plugin.cu",
    ],
    visibility = ["//tools:plugin_authors"],
)

# Helpers for plugin authors, installed as libopdock_sdk.a and opdock/sdk/*.h.
od_c_library(
    name = "opdock_sdk",
    srcs = glob(["*.c"]),
    hdrs = [":headers"],
    linkopts = [
        "-lm",
        "-pthread",
    ],
    strip_include_prefix = "include",
    deps = ["//include:plugin"],
)

# Header-only, and installed as opdock/opdock.hpp.
cc_library(
    name = "cxx",
    hdrs = [":cxx_header"],
    strip_include_prefix = "include",
    deps = [":opdock_sdk"],
)

filegroup(
    name = "cxx_header",
    srcs = ["include/opdock/opdock.hpp"],
)

# It is not installed.
cc_library(
    name = "dlpack",
    hdrs = glob(["dlpack/*.h"]),
    deps = ["//include:plugin"],
)

# The one header that needs nothing else of opdock's.
cc_library(
    name = "proto_fields",
    hdrs = ["include/opdock/sdk/proto_fields.h"],
    strip_include_prefix = "include",
)

filegroup(
    name = "headers",
    srcs = glob(["include/opdock/sdk/*.h"]),
)

# What `opdock new` copies.
filegroup(
    name = "template",
    srcs = glob(["template/*"]),
)

[
    filegroup(
        name = example + "_example",
        srcs = glob(["examples/%s/*" % example]),
    )
    for example in [
        "audio",
        "ffi",
        "llm",
        "rms_norm",
        "toy_device",
    ]
]

[
    genrule(
        name = file + "_with_release",
        srcs = ["package/%s.in" % file],
        outs = [file],
        cmd = "sed 's/@RELEASE@/%s/' $< >$@" % RELEASE,
    )
    for file in [
        "opdock.pc",
        "opdock-plugin.pc",
        "opdock-config-version.cmake",
    ]
]

filegroup(
    name = "pkg_config",
    srcs = [
        "opdock.pc",
        "opdock-plugin.pc",
    ],
)

filegroup(
    name = "cmake_package",
    srcs = [
        "opdock-config-version.cmake",
        "package/opdock-config.cmake",
    ],
)
