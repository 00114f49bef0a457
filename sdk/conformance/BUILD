load("//tools:rules.bzl", "od_c_library")

# The conformance runner, with its main(). //:prefix links it to the installed library.
od_c_library(
    name = "conformance",
    srcs = glob([
        "**/*.c",
        "**/*.h",
    ]),
    # It defines malloc, which the compiler must not take for the C library's.
    copts = [
        "-fno-builtin-malloc",
        "-fno-builtin-free",
    ],
    linkopts = [
        "-ldl",
        "-lm",
        "-pthread",
    ],
    visibility = ["//:__pkg__"],
    deps = [
        "//include:host",
        "//sdk/cli:support",
        "//sdk/common",
        "//sdk/lock:records",
        "//sdk/plugin:opdock_sdk",
        "//third_party:elf",
        "//third_party:jansson",
        "//third_party:md",
    ],
    alwayslink = True,
)

filegroup(
    name = "generators",
    srcs = glob(["generators/*.c"]),
    visibility = ["//tests/sdk/conformance:__pkg__"],
)
