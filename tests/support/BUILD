package(default_visibility = ["//tests:__subpackages__"])

cc_library(
    name = "support",
    testonly = True,
    srcs = [
        "graphdef_writer.cc",
        "support.cc",
    ],
    hdrs = [
        "graphdef_writer.h",
        "support.h",
    ],
    copts = [
        "-O1",
        "-Wall",
        "-Wextra",
        "-Werror",
    ],
    deps = ["//core:opdock"],
)
