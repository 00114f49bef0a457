load("//plugins/cpu:levels.bzl", "vector_level")
load("//sdk/plugin:plugin.bzl", "opdock_plugin")
load("//tools:rules.bzl", "C_FLAGS", "WARNINGS", "od_test")

cc_library(
    name = "avx512_emulation",
    testonly = True,
    textual_hdrs = ["avx512_emulation.h"],
)

# Barely optimised, because vectors that are wider than the machine's are slow to compile.
vector_level(
    name = "avx512_emulated_rows",
    testonly = True,
    copts = [
        "-DSIMD_AVX512",
        "-Og",
        "-Wno-psabi",
        "-includetests/plugins/cpu/avx512_emulation.h",
        "-mavx2",
        "-mfma",
    ],
    deps = [":avx512_emulation"],
)

opdock_plugin(
    name = "avx512_emulated",
    testonly = True,
    srcs = ["avx512_emulated_plugin.c"],
    copts = C_FLAGS,
    deps = [":avx512_emulated_rows"],
)

cc_library(
    name = "levels",
    testonly = True,
    srcs = ["levels.cc"],
    hdrs = [
        "levels.h",
        "network.h",
    ],
    copts = WARNINGS + ["-O1"],
    data = [
        ":avx512_emulated.so",
        "//plugins/cpu:cpu.so",
        "//plugins/openblas:openblas.so",
        "//plugins/std:std.so",
    ],
    deps = [
        "//sdk/plugin:opdock_sdk",
        "//tests/support",
    ],
)

[
    od_test(
        name = suite + "_test",
        srcs = [suite + "_test.cc"],
        deps = [":levels"],
    )
    for suite in [
        "elementwise",
        "fusion",
        "product",
        "reduction",
        "shape",
        "window",
    ]
]

od_test(
    name = "exactness_test",
    srcs = ["exactness_test.cc"],
    deps = [
        ":levels",
        "//tests/plugins/gpu_common:exactness",
    ],
)

od_test(
    name = "pattern_test",
    srcs = ["pattern_test.cc"],
    data = ["//tests/sdk/cli:toy_device.so"],
    deps = [":levels"],
)
