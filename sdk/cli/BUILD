load("//tools:rules.bzl", "od_c_library")

# The opdock command, with its main(). //:prefix links it to the installed libraries.
od_c_library(
    name = "cli",
    srcs = glob([
        "*.c",
        "*.h",
    ]),
    visibility = ["//:__pkg__"],
    deps = [
        "//include:host",
        "//sdk/host:headers",
    ],
    alwayslink = True,
)
