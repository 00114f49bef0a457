# The compiled files of the Python package. The wheel has an installed prefix beside them.

load("//tools:rules.bzl", "C_FLAGS")

# The conformance runner starts it as a script.
exports_files(["opdock/_references.py"])

LIBRARIES = [
    "//core:libopdock.so.1",
    "//sdk/model:libopdock_model.so.1",
]

# Python's own symbols stay undefined, for the interpreter to provide.
cc_binary(
    name = "_native.abi3.so",
    srcs = glob([
        "native/*.c",
        "native/*.h",
    ]),
    additional_linker_inputs = LIBRARIES,
    copts = C_FLAGS,
    linkopts = ["$(location %s)" % library for library in LIBRARIES] + [
        "-Wl,--as-needed",
        "-Wl,-rpath,$$ORIGIN/prefix/lib",
    ],
    linkshared = True,
    deps = [
        "//sdk/common",
        "//sdk/frameworks/common:interop",
        "//sdk/model:headers",
        "//sdk/model:session_state",
        "//sdk/plugin:dlpack",
        "//sdk/plugin:opdock_sdk",
        "@python_headers//:headers",
    ],
)

filegroup(
    name = "libraries",
    srcs = [
        ":_native.abi3.so",
        "//sdk/frameworks:libopdock_bridges.so",
        "//sdk/frameworks:libopdock_tensorflow_trigger.so",
    ],
)
