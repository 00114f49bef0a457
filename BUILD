load("//tools:prefix.bzl", "install_tree")
load("//tools:rules.bzl", "od_installed_binary")

od_installed_binary(
    name = "opdock",
    libraries = [
        "//core:libopdock.so.1",
        "//sdk/host:libopdock_model.so.1",
    ],
    run_path = "../lib",
    deps = ["//sdk/cli"],
)

od_installed_binary(
    name = "opdock-check",
    libraries = ["//core:libopdock.so.1"],
    run_path = "../../lib",
    deps = ["//sdk/conformance"],
)

filegroup(
    name = "installed_plugins",
    srcs = [
        "//plugins/cpu:cpu.so",
        "//plugins/cuda:if_available",
        "//plugins/ffi:ffi.so",
        "//plugins/openblas:openblas.so",
        "//plugins/std:std.so",
        "//plugins/summary:summary.so",
        "//plugins/tensor_array:tensor_array.so",
        "//plugins/vulkan:vulkan.so",
    ],
)

# What `./dev install` copies.
install_tree(
    name = "prefix",
    aliases = {
        "libtensorflow.so.2": [
            "libtensorflow.so",
            "libtensorflow_framework.so",
            "libtensorflow_framework.so.2",
        ],
    },
    folders = {
        ":installed_plugins": "lib/opdock/plugins",
        ":opdock": "bin",
        ":opdock-check": "libexec/opdock",
        "//core:libopdock.so.1": "lib",
        "//core:opdock-trial": "libexec/opdock",
        "//include:headers": "include/opdock",
        "//sdk/host:digits": "share/opdock/examples/digits",
        "//sdk/host:header_files": "include/opdock",
        "//sdk/host:host_example": "share/opdock/examples/host",
        "//sdk/host:libopdock_model.so.1": "lib",
        "//sdk/host/tensorflow:libtensorflow.so.2": "lib/opdock/tensorflow",
        "//sdk/plugin:audio_example": "share/opdock/examples/audio",
        "//sdk/plugin:cmake_package": "lib/cmake/opdock",
        "//sdk/plugin:ffi_example": "share/opdock/examples/ffi",
        "//sdk/plugin:headers": "include/opdock/sdk",
        "//sdk/plugin:opdock_sdk": "lib",
        "//sdk/plugin:pkg_config": "lib/pkgconfig",
        "//sdk/plugin:rms_norm_example": "share/opdock/examples/rms_norm",
        "//sdk/plugin:template": "share/opdock/template",
        "//sdk/plugin:toy_device_example": "share/opdock/examples/toy_device",
        "@remote_coverage_tools//:files": "share/opdock/bazel/coverage_tools",
        "@rules_cc//:files": "share/opdock/bazel/rules_cc",
        "@rules_cc//cc:files": "share/opdock/bazel/rules_cc/cc",
        "@rules_java//:files": "share/opdock/bazel/rules_java",
        "@rules_java//java:files": "share/opdock/bazel/rules_java/java",
        "@rules_java//toolchains:files": "share/opdock/bazel/rules_java/toolchains",
    },
    visibility = ["//tests:__subpackages__"],
)

filegroup(
    name = "docs",
    srcs = ["README.md"] + glob(["docs/*.md"]),
    visibility = ["//tests:__subpackages__"],
)
