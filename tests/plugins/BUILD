cc_library(
    name = "child",
    testonly = True,
    hdrs = ["child.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//tests/support"],
)
