load("//plugins/cpu:levels.bzl", "AVX2_FLAGS", "vector_level")
load("//sdk/plugin:plugin.bzl", "opdock_plugin")
load("//tools:rules.bzl", "C_FLAGS", "WARNINGS", "od_test")

cc_library(
    name = "emulation",
    testonly = True,
    textual_hdrs = [
        "avx512_emulation.h",
        "dot_emulation.h",
    ],
)

# Barely optimised, because vectors that are wider than the machine's are slow to compile.
EMULATED_FLAGS = AVX2_FLAGS + [
    "-Og",
    "-Wno-psabi",
]

[
    vector_level(
        name = name + "_emulated_rows",
        testonly = True,
        copts = EMULATED_FLAGS + [
            "-DSIMD_AVX512",
            "-includetests/plugins/cpu/avx512_emulation.h",
        ],
        groups = groups,
        deps = [":emulation"],
    )
    for name, groups in {
        "avx512": [
            "float32",
            "float64",
        ],
        "avx512_dot": [
            "vnni",
            "bf16",
        ],
    }.items()
]

vector_level(
    name = "avx2_dot_emulated_rows",
    testonly = True,
    copts = EMULATED_FLAGS + ["-includetests/plugins/cpu/dot_emulation.h"],
    groups = ["vnni"],
    deps = [":emulation"],
)

[
    opdock_plugin(
        name = name + "_emulated",
        testonly = True,
        srcs = ["emulated_plugin.c"],
        copts = C_FLAGS,
        deps = [":%s_emulated_rows" % name] + base,
    )
    for name, base in {
        "avx512": [],
        "avx512_dot": [":avx512_emulated_rows"],
        "avx2_dot": ["//plugins/cpu:avx2"],
    }.items()
]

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
        ":avx2_dot_emulated.so",
        ":avx512_dot_emulated.so",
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
        "attention",
        "elementwise",
        "fusion",
        "low_precision",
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
