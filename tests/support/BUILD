package(default_visibility = ["//tests:__subpackages__"])

cc_library(
    name = "support",
    testonly = True,
    srcs = ["support.cc"],
    hdrs = ["support.h"],
    copts = [
        "-O1",
        "-Wall",
        "-Wextra",
        "-Werror",
    ],
    deps = ["//core:opdock"],
)
