load("//tools:rules.bzl", "TEST_FLAGS")

package(default_visibility = ["//tests:__subpackages__"])

cc_library(
    name = "support",
    testonly = True,
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = TEST_FLAGS,
    linkstatic = True,
    deps = [
        "//core:opdock",
        "//sdk/plugin:proto_fields",
        "//tools:precompiled_googletest",
    ],
)

exports_files(["shell.py"])
