load("//tools:rules.bzl", "od_test")

od_test(
    name = "callers_test",
    srcs = ["callers_test.cc"],
    data = [
        "//plugins/openblas:openblas.so",
        "//plugins/std:std.so",
    ],
    # Its own functions then stand in for OpenBLAS's.
    linkopts = ["-rdynamic"],
)

od_test(
    name = "fork_test",
    srcs = ["fork_test.cc"],
    data = [
        "//plugins/openblas:openblas.so",
        "//plugins/std:std.so",
    ],
    env = {"OPENBLAS_NUM_THREADS": "2"},
    tags = ["no-sanitizer"],
    deps = ["//tests/plugins:child"],
)
