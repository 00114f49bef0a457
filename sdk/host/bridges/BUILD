# Puts any plugin's ops into PyTorch, TensorFlow, JAX and ONNX Runtime. It links to none of them,
# and needs none of their headers.

load("//tools:rules.bzl", "od_c_library", "od_installed_binary")

package(default_visibility = ["//sdk/host/python:__pkg__"])

exports_files(
    [
        "bridges.h",
        "xla_ffi.h",
    ],
    visibility = ["//tests/plugins/cuda:__pkg__"],
)

# What the Python extension uses too.
od_c_library(
    name = "support",
    srcs = glob(["support/*.c"]),
    hdrs = glob(["support/*.h"]),
    deps = ["//include:host"],
)

# What the model reader needs for nodes that the TensorFlow bridge wrote.
cc_library(
    name = "attr_encoding",
    hdrs = ["support/attr_encoding.h"],
    visibility = ["//sdk/host:__pkg__"],
    deps = ["//include:host"],
)

od_installed_binary(
    name = "libopdock_bridges.so",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = ["tensorflow_trigger.c"],
    ),
    libraries = ["//core:libopdock.so.1"],
    linkopts = [
        "-Wl,-soname,libopdock_bridges.so",
        "-Wl,--version-script=$(location exports.lds)",
        # Frameworks keep its callbacks.
        "-Wl,-z,nodelete",
    ],
    linkshared = True,
    run_path = "prefix/lib",
    visibility = [
        "//sdk/host/python:__pkg__",
        "//tests/plugins/cuda:__pkg__",
    ],
    deps = [
        "exports.lds",
        ":support",
        "//third_party:ffi",
    ],
)

# It is loaded from a copy, and finds the bridges because they are loaded already.
od_installed_binary(
    name = "libopdock_tensorflow_trigger.so",
    srcs = [
        "bridges.h",
        "tensorflow_trigger.c",
    ],
    libraries = [":libopdock_bridges.so"],
    linkshared = True,
    deps = ["//include:host"],
)
