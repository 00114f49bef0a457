load("//tools:rules.bzl", "od_c_library")

SUPPORT = [
    "installation",
    "interrupts",
    "options",
    "output_files",
    "table",
    "text",
]

# What the command shares with the conformance runner.
od_c_library(
    name = "support",
    srcs = [name + ".c" for name in SUPPORT],
    hdrs = [name + ".h" for name in SUPPORT],
    visibility = [
        "//sdk/conformance:__pkg__",
        "//sdk/tune:__pkg__",
    ],
    deps = ["//include:host"],
)

WORKLOADS = [
    "call_flags",
    "context_flags",
    "model_io",
    "summary_search",
    "workload",
]

# What it shares with the tuner.
od_c_library(
    name = "workloads",
    srcs = [name + ".c" for name in WORKLOADS],
    hdrs = [name + ".h" for name in WORKLOADS],
    visibility = ["//sdk/tune:__pkg__"],
    deps = [
        ":support",
        "//sdk/lock:records",
        "//sdk/model:headers",
    ],
)

# The opdock command, with its main(). //:prefix links it to the installed libraries.
od_c_library(
    name = "cli",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = [name + ".*" for name in SUPPORT + WORKLOADS],
    ),
    linkopts = ["-ldl"],
    visibility = ["//:__pkg__"],
    deps = [
        ":support",
        ":workloads",
        "//include:host",
        "//sdk/common",
        "//sdk/model:headers",
    ],
    alwayslink = True,
)
