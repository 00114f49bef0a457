# What main.py runs. The manual targets need the peers, which `./dev bench` installs.

load("//tools:rules.bzl", "WARNINGS")

cc_binary(
    name = "kernels",
    srcs = [
        "calls.h",
        "kernels.cc",
        "onednn_product.h",
    ],
    copts = WARNINGS + ["-Wno-missing-field-initializers"],
    data = [
        "//plugins/cpu:cpu.so",
        "//plugins/std:std.so",
    ],
    tags = ["manual"],
    deps = [
        "//core:opdock",
        "//sdk/plugin:opdock_sdk",
        "//tests/benchmarks:timing",
    ],
)

[
    cc_binary(
        name = peer + "_calls.so",
        srcs = [
            "calls.h",
            peer + "_calls.cc",
        ],
        copts = WARNINGS + [
            "-O3",
            "-std=c++20",
        ],
        linkshared = True,
        tags = ["manual"],
        deps = ["@benchmark_peers//:" + peer],
    )
    for peer in [
        "torch",
        "tvm_ffi",
    ]
]

cc_binary(
    name = "onednn_product.so",
    srcs = [
        "onednn_product.cc",
        "onednn_product.h",
    ],
    copts = WARNINGS,
    linkshared = True,
    tags = ["manual"],
    deps = ["@benchmark_peers//:onednn"],
)

cc_binary(
    name = "onnxruntime_once",
    srcs = ["onnxruntime_once.c"],
    copts = WARNINGS,
    tags = ["manual"],
    deps = ["@benchmark_peers//:onnxruntime"],
)

cc_binary(
    name = "hide_avx512.so",
    srcs = ["hide_avx512.c"],
    copts = WARNINGS + ["-D_GNU_SOURCE"],
    linkshared = True,
    tags = ["manual"],
)
