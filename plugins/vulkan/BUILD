load("//sdk/plugin:plugin.bzl", "opdock_plugin")
load("//tools:rules.bzl", "C_FLAGS")

genrule(
    name = "embedded_shaders",
    srcs = glob(["shaders/*"]),
    outs = ["embedded_shaders.c"],
    cmd = "$(location embed_shaders.sh) %s > $@" % " ".join([
        "$(location %s)" % shader
        for shader in glob(["shaders/*.comp"])
    ]),
    tools = ["embed_shaders.sh"],
)

opdock_plugin(
    name = "vulkan",
    srcs = glob([
        "device/*",
        "kernels/*",
    ]) + [
        "plugin.c",
        "shaders/interface.h",
        ":embedded_shaders",
    ],
    copts = C_FLAGS,
    linkopts = [
        "-ldl",
        "-pthread",
    ],
    visibility = [
        "//:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = ["//sdk/plugin:opdock_sdk"],
)
