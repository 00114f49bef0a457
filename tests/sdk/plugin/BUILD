load("//tools:rules.bzl", "od_test")

od_test(
    name = "helpers_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        "//sdk/plugin:cxx",
        "//sdk/plugin:opdock_sdk",
        "//tests/plugins:child",
    ],
)

# It links the installed library with a plain compiler.
sh_test(
    name = "sdk_test",
    size = "medium",
    srcs = ["sdk_test.py"],
    data = [
        "//:prefix",
        "//tests/plugins/cuda:test_driver",
        "//tests/support:shell.py",
        "//tools:rules.bzl",
    ],
    tags = ["no-sanitizer"],
)
