# What `./dev gpu-bundle` puts beside an installed prefix.

load("//tools:rules.bzl", "WARNINGS")

cc_binary(
    name = "device_suite",
    testonly = True,
    deps = [
        "//tests/plugins/devices:suite",
        "//third_party:googletest_main",
    ],
)

cc_binary(
    name = "timings",
    srcs = [
        "bare_cuda.cc",
        "bare_cuda.h",
        "timings.cc",
    ],
    copts = WARNINGS,
    deps = ["//core:opdock"],
)
