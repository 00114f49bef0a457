load("//tools:rules.bzl", "od_test")

cc_library(
    name = "child",
    testonly = True,
    hdrs = ["child.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//tests/support"],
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
        ":child",
        "//sdk/model:headers",
    ],
)
