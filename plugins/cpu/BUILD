load("//sdk/plugin:plugin.bzl", "opdock_plugin")
load("//tools:rules.bzl", "C_FLAGS", "od_c_library")
load(":levels.bzl", "AVX2_FLAGS", "AVX512_FLAGS", "vector_level")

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
        ":avx2_dot",
        ":avx512",
        ":avx512_float_dot",
        ":avx512_integer_dot",
        ":common",
        ":neon",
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

filegroup(
    name = "vector_vnni_sources",
    srcs = ["vector/integer_products.c"],
)

filegroup(
    name = "vector_bf16_sources",
    srcs = [
        "vector/attention.c",
        "vector/bfloat16_products.c",
    ],
)

vector_level(
    name = "avx2",
    copts = AVX2_FLAGS,
)

vector_level(
    name = "avx2_dot",
    copts = AVX2_FLAGS + ["-mavxvnni"],
    groups = ["vnni"],
)

vector_level(
    name = "avx512",
    copts = AVX512_FLAGS,
)

vector_level(
    name = "avx512_integer_dot",
    copts = AVX512_FLAGS + ["-mavx512vnni"],
    groups = ["vnni"],
)

vector_level(
    name = "avx512_float_dot",
    copts = AVX512_FLAGS + ["-mavx512bf16"],
    groups = ["bf16"],
)

vector_level(
    name = "neon",
    copts = [],
    cpu = "aarch64",
)
