load("//plugins/vulkan:shaders.bzl", "embedded_shaders")
load("//sdk/plugin:plugin.bzl", "opdock_plugin")
load("//tools:rules.bzl", "C_FLAGS", "TEST_FLAGS", "od_c_library", "od_test")

package(default_visibility = ["//tests:__subpackages__"])

exports_files(["leaks.supp"])

SHADERS = {
    "accumulate_pair": "accumulate_pair.comp",
    "monomial": "third_party.comp",
}

[
    genrule(
        name = "embed_" + name,
        srcs = [source],
        outs = [name + "_spirv.c"],
        cmd = """{
          echo '#include <stdint.h>'
          echo 'const uint32_t NAME_spirv[] ='
          glslc -mfmt=c -o - $<
          echo '; const uint64_t NAME_spirv_bytes = sizeof NAME_spirv;'
        } > $@""".replace("NAME", name),
    )
    for name, source in SHADERS.items()
]

od_c_library(
    name = "spirv",
    srcs = [name + "_spirv.c" for name in SHADERS],
)

opdock_plugin(
    name = "third_party",
    srcs = ["third_party.c"],
    copts = C_FLAGS,
    deps = [
        ":spirv",
        "//sdk/plugin:opdock_sdk",
    ],
)

cc_binary(
    name = "failing_loader.so",
    srcs = ["failing_loader.c"],
    copts = C_FLAGS,
    linkopts = ["-Wl,-soname,libvulkan.so.1"],
    linkshared = True,
    deps = ["//include:plugin"],
)

cc_library(
    name = "fixture",
    testonly = True,
    srcs = ["fixture.cc"],
    hdrs = ["fixture.h"],
    copts = TEST_FLAGS,
    data = [
        "leaks.supp",
        ":third_party.so",
        "//plugins/cpu:cpu.so",
        "//plugins/std:std.so",
        "//plugins/vulkan:vulkan.so",
    ],
    linkstatic = True,
    deps = [
        "//sdk/plugin:opdock_sdk",
        "//tests/support",
    ],
)

ENVIRONMENT = {"LSAN_OPTIONS": "suppressions=tests/plugins/vulkan/leaks.supp"}

od_test(
    name = "vulkan_test",
    srcs = [
        "arguments_test.cc",
        "device_test.cc",
        "extension_test.cc",
        "kernel_test.cc",
        "submit_test.cc",
    ],
    env = ENVIRONMENT,
    deps = [
        ":fixture",
        ":spirv",
        "//tests/plugins/gpu_common:views",
    ],
)

od_test(
    name = "failure_test",
    srcs = ["failure_test.cc"],
    data = [":failing_loader.so"],
    env = ENVIRONMENT,
    linkopts = ["-ldl"],
    deps = [":fixture"],
)

# As AMD's driver does, these multiply by a reciprocal. It is then as far off as Vulkan allows, in a
# direction that depends on the operand, and so is the square root.
embedded_shaders(
    name = "reciprocal_shaders",
    cooperative = False,
    glslc_flags = [
        "-DNUDGED(x)=intBitsToFloat(floatBitsToInt(x)+floatBitsToInt(x)/8%5-2)",
        "-DDEVICE_DIVIDE(x,y)=((x)*NUDGED(1.0/abs(y))*sign(y))",
        "-DDEVICE_SQRT(x)=NUDGED(sqrt(x))",
    ],
)

opdock_plugin(
    name = "reciprocal",
    testonly = True,
    srcs = [":reciprocal_shaders"],
    copts = C_FLAGS,
    deps = ["//plugins/vulkan:host_code"],
)

od_test(
    name = "reciprocal_test",
    args = ["--gtest_filter=Division.*:Kernels.Unary"],
    data = [
        "leaks.supp",
        ":reciprocal.so",
    ],
    env = dict(
        ENVIRONMENT,
        OPDOCK_TEST_DEVICE = "vulkan",
        OPDOCK_TEST_PLUGINS = "plugins/std/std.so plugins/cpu/cpu.so tests/plugins/vulkan/reciprocal.so",
    ),
    deps = ["//tests/plugins/gpu_common:suite"],
)
