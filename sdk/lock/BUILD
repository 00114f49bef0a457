load("//tools:rules.bzl", "od_c_library", "od_shared_library")

RECORDS = [
    "binding",
    "call_text",
    "calls_file",
    "words",
]

# The text of calls. It needs only the C library.
od_c_library(
    name = "records",
    srcs = [name + ".c" for name in RECORDS],
    hdrs = [name + ".h" for name in RECORDS],
    visibility = [
        "//sdk/cli:__pkg__",
        "//sdk/conformance:__pkg__",
        "//sdk/tune:__pkg__",
    ],
    deps = [
        "//include:host",
        "//sdk/common",
        "//sdk/plugin:opdock_sdk",
    ],
)

od_c_library(
    name = "locks",
    srcs = [
        "lock_file.c",
        "rule_table.c",
    ],
    hdrs = [
        "lock_file.h",
        "rule_table.h",
    ],
    visibility = ["//sdk/tune:__pkg__"],
    deps = [
        ":records",
        "//third_party:md",
    ],
)

od_c_library(
    name = "hooks",
    srcs = [
        "library.c",
        "recorder.c",
        "recorder.h",
    ],
    linkopts = ["-pthread"],
    deps = [":locks"],
    alwayslink = True,
)

od_shared_library(
    name = "libopdock_lock.so",
    libraries = ["//core:libopdock.so.1"],
    run_path = "..",
    visibility = ["//:__pkg__"],
    deps = [":hooks"],
)
