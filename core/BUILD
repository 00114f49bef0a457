load("//tools:rules.bzl", "od_shared_library")

od_shared_library(
    name = "libopdock.so.1",
    srcs = glob([
        "**/*.c",
        "**/*.h",
    ]),
    visibility = [
        "//:__pkg__",
        "//sdk:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = ["//include:host"],
)

# What a host depends on. Plugins must not.
cc_library(
    name = "opdock",
    srcs = [":libopdock.so.1"],
    visibility = [
        "//sdk/cli:__subpackages__",
        "//sdk/conformance:__subpackages__",
        "//sdk/host:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = ["//include:host"],
)
