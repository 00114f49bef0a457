load("//sdk/plugin:plugin.bzl", "opdock_plugin")
load("//tools:rules.bzl", "C_FLAGS", "od_c_library")

DESCRIPTION = [
    "description.c",
    "description.h",
    "entries.c",
    "entries.h",
    "tokens.h",
]

# The tvm_ffi plugin reads its files with this too.
od_c_library(
    name = "description",
    srcs = [name for name in DESCRIPTION if name.endswith(".c")],
    hdrs = [name for name in DESCRIPTION if name.endswith(".h")],
    linkopts = ["-ldl"],
    visibility = ["//plugins/tvm_ffi:__pkg__"],
    deps = [
        "//include:plugin",
        "//third_party:inih",
    ],
)

opdock_plugin(
    name = "ffi",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = DESCRIPTION,
    ),
    copts = C_FLAGS,
    linkopts = [
        "-ldl",
        "-pthread",
    ],
    visibility = [
        "//:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":description",
        "//sdk/plugin:opdock_sdk",
        "//third_party:ffi",
    ],
)
