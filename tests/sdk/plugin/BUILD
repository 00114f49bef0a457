load("//tools:rules.bzl", "od_test")

od_test(
    name = "helpers_test",
    srcs = glob(["*_test.cc"]),
    deps = ["//sdk/plugin:opdock_sdk"],
)
