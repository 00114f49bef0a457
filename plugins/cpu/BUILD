load("//sdk/plugin:plugin.bzl", "opdock_plugin")
load("//tools:rules.bzl", "C_FLAGS", "od_c_library")
load(":levels.bzl", "vector_level")

package(default_visibility = ["//tests:__subpackages__"])

opdock_plugin(
    name = "cpu",
    srcs = glob([
        "*.c",
        "*.h",
        "portable/*.c",
        "portable/*.h",
    ]),
    copts = C_FLAGS,
    visibility = [
        "//:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":avx2",
        ":avx512",
        ":common",
        "//sdk/plugin:opdock_sdk",
    ],
)

# Broadcasting, blocking and threading, which every level shares. It needs no CPU feature.
od_c_library(
    name = "common",
    srcs = glob(["common/*.c"]),
    hdrs = glob(["common/*.h"]),
    deps = ["//sdk/plugin:opdock_sdk"],
)

cc_library(
    name = "vector_headers",
    textual_hdrs = glob(["vector/*.h"]),
    deps = [":common"],
)

filegroup(
    name = "vector_float32_sources",
    srcs = glob(["vector/*.c"]),
)

filegroup(
    name = "vector_float64_sources",
    srcs = [
        "vector/attention.c",
        "vector/elementwise.c",
        "vector/linear_algebra.c",
        "vector/reductions.c",
        "vector/row_norm.c",
    ],
)

vector_level(
    name = "avx2",
    copts = [
        "-mavx2",
        "-mfma",
    ],
)

vector_level(
    name = "avx512",
    copts = [
        "-DSIMD_AVX512",
        "-mavx512f",
        "-mavx512dq",
        "-mavx512vl",
        "-mfma",
    ],
)
