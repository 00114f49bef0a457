load("//sdk/plugin:plugin.bzl", "opdock_plugin")
load("//tools:rules.bzl", "C_FLAGS", "TEST_FLAGS", "WARNINGS")

opdock_plugin(
    name = "accidents",
    testonly = True,
    srcs = ["accidents.c"],
    copts = C_FLAGS,
)

# These two use the installed core, which has the worker beside it.
cc_test(
    name = "isolation_test",
    size = "medium",
    srcs = [
        "host.h",
        "isolation_test.cc",
    ],
    copts = TEST_FLAGS,
    data = [
        ":accidents.so",
        "//tests/sdk/conformance:plugins",
    ],
    deps = [
        "//:host",
        "//third_party:googletest_main",
        "//tools:precompiled_googletest",
    ],
)

cc_binary(
    name = "benchmark",
    testonly = True,
    srcs = [
        "host.h",
        "isolation_benchmark.cc",
    ],
    copts = WARNINGS + ["-Wno-missing-field-initializers"],
    data = [":accidents.so"],
    deps = [
        "//:host",
        "//tests/benchmarks:timing",
    ],
)
