load("//tools:rules.bzl", "od_test")

od_test(
    name = "stateful_test",
    srcs = glob(["*.cc"]),
    data = [
        "//plugins/summary:summary.so",
        "//plugins/tensor_array:tensor_array.so",
    ],
    tags = ["threads"],
    deps = [
        "//sdk/host:model",
        "//sdk/plugin:opdock_sdk",
        "//tests/core:lazy_device",
    ],
)
