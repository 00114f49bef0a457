load("//tools:rules.bzl", "od_test")

od_test(
    name = "std_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    data = [
        "//plugins/cpu:cpu.so",
        "//plugins/std:std.so",
    ],
)
