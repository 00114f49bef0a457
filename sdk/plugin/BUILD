load("//tools:rules.bzl", "od_c_library")

package(default_visibility = ["//visibility:public"])

exports_files(["plugin.lds"])

# Helpers for plugin authors, installed as libopdock_sdk.a and opdock/sdk/*.h.
od_c_library(
    name = "opdock_sdk",
    srcs = glob(["*.c"]),
    hdrs = [":headers"],
    linkopts = ["-lm"],
    strip_include_prefix = "include",
    deps = ["//include:plugin"],
)

filegroup(
    name = "headers",
    srcs = glob(["include/opdock/sdk/*.h"]),
)
