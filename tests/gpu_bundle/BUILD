# What `./dev gpu-bundle` puts beside an installed prefix.

load("//tools:rules.bzl", "C_FLAGS", "WARNINGS")

cc_binary(
    name = "device_suite",
    testonly = True,
    deps = [
        "//tests/plugins/gpu_common:suite",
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
    deps = [
        "//core:opdock",
        "//sdk/plugin:opdock_sdk",
    ],
)

cc_binary(
    name = "uses_cublas",
    srcs = ["uses_cublas.c"],
    copts = C_FLAGS,
    deps = ["//core:opdock"],
)

sh_test(
    name = "check_test",
    size = "small",
    srcs = ["check_test.py"],
    data = ["check"],
    tags = ["no-sanitizer"],
)
