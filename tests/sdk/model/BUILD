load("//tools:rules.bzl", "od_test")

od_test(
    name = "model_test",
    srcs = ["model_test.cc"],
    data = [
        "//plugins/cpu:cpu.so",
        "//plugins/std:std.so",
    ],
    deps = ["//sdk/model"],
)

od_test(
    name = "npy_test",
    srcs = ["npy_test.cc"],
    deps = ["//sdk/model"],
)
