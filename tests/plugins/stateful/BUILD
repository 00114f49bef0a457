load("//tools:rules.bzl", "od_test")

od_test(
    name = "stateful_test",
    srcs = [
        "containers_test.cc",
        "events_test.cc",
    ],
    data = [
        "//plugins/summary:summary.so",
        "//plugins/tensor_array:tensor_array.so",
    ],
    tags = ["threads"],
    deps = [
        "//sdk/model",
        "//sdk/plugin:opdock_sdk",
        "//tests/core:lazy_device",
        "//tests/plugins:child",
    ],
)

# A sanitizer's own locks do not survive a fork.
od_test(
    name = "fork_test",
    srcs = ["fork_test.cc"],
    data = [
        "//plugins/ffi:ffi.so",
        "//plugins/std:std.so",
        "//plugins/tensor_array:tensor_array.so",
    ],
    tags = ["no-sanitizer"],
    deps = [
        "//sdk/model:headers",
        "//tests/plugins:child",
    ],
)
