load("//sdk/plugin:plugin.bzl", "opdock_plugin")
load("//tools:rules.bzl", "C_FLAGS", "od_c_library")
load(":shaders.bzl", "embedded_shaders")

package(default_visibility = ["//tests/plugins/vulkan:__pkg__"])

exports_files(["embed_shaders.sh"])

filegroup(
    name = "shaders",
    srcs = glob(["kernels/*.comp"]),
)

filegroup(
    name = "shader_includes",
    srcs = glob([
        "kernels/*.glsl",
        "kernels/*.h",
    ]),
)

embedded_shaders(name = "embedded_shaders")

# All of the plugin but its shaders, of which a test has another build.
od_c_library(
    name = "host_code",
    srcs = glob([
        "device/*",
        "ops/*.c",
    ]) + ["plugin.c"],
    hdrs = glob(["ops/*.h"]) + glob(["kernels/*.h"]),
    linkopts = [
        "-ldl",
        "-pthread",
    ],
    textual_hdrs = ["kernels/formulas.glsl"],
    deps = [
        "//plugins/gpu_common",
        "//sdk/plugin:opdock_sdk",
    ],
    alwayslink = True,
)

opdock_plugin(
    name = "vulkan",
    srcs = [":embedded_shaders"],
    copts = C_FLAGS,
    visibility = [
        "//:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [":host_code"],
)
