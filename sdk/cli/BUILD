load("//tools:rules.bzl", "od_c_library")

SUPPORT = [
    "installation",
    "interrupts",
    "options",
    "output_files",
    "processor",
    "table",
    "text",
]

# What the command shares with the conformance runner.
od_c_library(
    name = "support",
    srcs = [name + ".c" for name in SUPPORT],
    hdrs = [name + ".h" for name in SUPPORT],
    visibility = ["//sdk/conformance:__pkg__"],
    deps = ["//include:host"],
)

# The opdock command, with its main(). //:prefix links it to the installed libraries.
od_c_library(
    name = "cli",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = [name + ".*" for name in SUPPORT],
    ),
    linkopts = ["-ldl"],
    visibility = ["//:__pkg__"],
    deps = [
        ":support",
        "//include:host",
        "//sdk/model:headers",
    ],
    alwayslink = True,
)
