load("//tools:rules.bzl", "od_test")

od_test(
    name = "events_test",
    srcs = ["events_test.cc"],
    data = ["//plugins/summary:summary.so"],
    tags = ["threads"],
    deps = [
        "//sdk/model",
        "//sdk/plugin:opdock_sdk",
        "//tests/plugins:child",
    ],
)
