load("//tools:rules.bzl", "od_test")

od_test(
    name = "containers_test",
    srcs = ["containers_test.cc"],
    data = ["//plugins/tensor_array:tensor_array.so"],
    tags = ["threads"],
    deps = [
        "//sdk/model:headers",
        "//tests/core:lazy_device",
    ],
)
