load("//tools:rules.bzl", "od_test")

od_test(
    name = "plans_test",
    srcs = ["plans_test.cc"],
    deps = ["//sdk/plugin:opdock_sdk"],
)
