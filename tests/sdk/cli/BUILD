load("//sdk/plugin:plugin.bzl", "opdock_plugin")
load("//tools:rules.bzl", "C_FLAGS", "od_test")

opdock_plugin(
    name = "toy_device",
    testonly = True,
    srcs = ["toy_device.c"],
    copts = C_FLAGS,
)

od_test(
    name = "cli_test",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    data = [
        ":toy_device.so",
        "//:prefix",
    ],
)
