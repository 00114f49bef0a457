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
    folders = {
        ":installed_plugins": "lib/opdock/plugins",
        ":opdock": "bin",
        ":opdock-check": "libexec/opdock",
        "//core:libopdock.so.1": "lib",
        "//core:opdock-trial": "libexec/opdock",
        "//include:headers": "include/opdock",
        "//sdk/host:digits": "share/opdock/examples/digits",
        "//sdk/host:header_files": "include/opdock",
        "//sdk/host:libopdock_model.so.1": "lib",
        "//sdk/plugin:headers": "include/opdock/sdk",
        "//sdk/plugin:opdock_sdk": "lib",
    },
    visibility = ["//tests:__subpackages__"],
)

filegroup(
    name = "docs",
    srcs = ["README.md"] + glob(["docs/*.md"]),
    visibility = ["//tests:__subpackages__"],
)
