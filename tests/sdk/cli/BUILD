load("//sdk/plugin:plugin.bzl", "opdock_plugin")
load("//tools:rules.bzl", "C_FLAGS", "od_test")

opdock_plugin(
    name = "toy_device",
    testonly = True,
    srcs = ["//sdk/plugin:examples/toy_device/toy_device.c"],
    copts = C_FLAGS,
    visibility = [
        "//tests/core:__pkg__",
        "//tests/plugins/cpu:__pkg__",
    ],
)

COMMAND = [
    "command.cc",
    "command.h",
]

od_test(
    name = "cli_test",
    srcs = COMMAND + [
        "device_test.cc",
        "listing_test.cc",
        "run_test.cc",
    ],
    data = [
        ":toy_device.so",
        "//:prefix",
        "//tests/plugins/vulkan:leaks.supp",
    ],
)

# It checks the size and the needs of what is really installed.
od_test(
    name = "prefix_test",
    srcs = COMMAND + ["prefix_test.cc"],
    data = [
        "//:prefix",
        "//sdk/model:digits",
        "//tests/fixtures:off_by_hundred.c",
    ],
    tags = ["no-sanitizer"],
)
