load("@opdock_cuda_toolkit//:toolkit.bzl", "CUBLAS_MAJOR")
load("//plugins/cuda:cuda.bzl", "CUDA_MODULES", "NEEDS_CUDA", "cuda_fatbin", "if_cuda")
load("//sdk/plugin:plugin.bzl", "opdock_plugin")
load("//tools:rules.bzl", "C_FLAGS", "NEEDS_X86_64", "WARNINGS", "od_test")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

OTHER_MODULES = {
    "mistakes": "mistakes.cu",
    "rms_norm": "//sdk/plugin:examples/rms_norm/rms_norm.cu",
    "template": "//sdk/plugin:template/my_plugin.cu",
    "third_party": "third_party.cu",
}

[
    cuda_fatbin(
        name = module,
        src = source,
    )
    for module, source in OTHER_MODULES.items()
]

# ---- The test driver. To use it, put this folder on LD_LIBRARY_PATH.

# Every kernel that the driver can run: a module's name, its source and its fatbin.
KERNELS = [
    (
        module,
        "//plugins/cuda:kernels/%s.cu" % module,
        "//plugins/cuda:%s.fatbin" % module,
    )
    for module in CUDA_MODULES
] + [(
    module,
    source,
    module + ".fatbin",
) for module, source in OTHER_MODULES.items()]

[
    genrule(
        name = module + "_for_host",
        srcs = [
            "driver/host_source.sh",
            source,
        ],
        outs = [module + "_for_host.cc"],
        cmd = "sh $(location driver/host_source.sh) $(location %s) $(location %s) >$@" % (source, fatbin),
        target_compatible_with = NEEDS_CUDA,
        tools = [fatbin],
    )
    for module, source, fatbin in KERNELS
]

# The sanitizers cannot follow the driver from one fiber's stack to another.
DRIVER_FLAGS = WARNINGS + [
    "-fno-sanitize=all",
    "-ffp-contract=off",
]

cc_library(
    name = "driver_headers",
    hdrs = glob(["driver/*.h"]),
    target_compatible_with = NEEDS_CUDA + NEEDS_X86_64,
    deps = ["@opdock_cuda_toolkit//:headers"],
)

# A misaligned access traps, as it does on a GPU.
cc_library(
    name = "kernels_for_host",
    srcs = [module + "_for_host.cc" for module, _, _ in KERNELS],
    copts = DRIVER_FLAGS + [
        "-O2",
        "-g0",
        "-Wno-unknown-pragmas",
        "-fno-strict-aliasing",
        "-fvisibility=hidden",
        "-fsanitize=alignment",
        "-fsanitize-undefined-trap-on-error",
    ],
    linkstatic = True,
    textual_hdrs = ["//plugins/cuda:kernel_headers"],
    deps = [
        ":driver_headers",
        "//include:plugin",
    ],
    alwayslink = True,
)

cc_binary(
    name = "libcuda.so.1",
    srcs = glob(
        ["driver/*.cc"],
        exclude = ["driver/cublas.cc"],
    ),
    copts = DRIVER_FLAGS + ["-O2"],
    linkopts = [
        "-Wl,-soname,libcuda.so.1",
        "-Wl,-z,defs",
        "-pthread",
    ],
    linkshared = True,
    deps = [":kernels_for_host"],
)

cc_binary(
    name = "libcublas.so." + CUBLAS_MAJOR,
    srcs = ["driver/cublas.cc"],
    additional_linker_inputs = [":libcuda.so.1"],
    copts = DRIVER_FLAGS + ["-O3"],
    linkopts = [
        "$(location :libcuda.so.1)",
        "-Wl,-z,defs",
    ],
    linkshared = True,
    deps = [":driver_headers"],
)

filegroup(
    name = "test_driver",
    srcs = if_cuda([
        ":libcuda.so.1",
        ":libcublas.so." + CUBLAS_MAJOR,
    ]),
)

# ---- Tests.

opdock_plugin(
    name = "third_party",
    srcs = [
        "third_party.c",
        "third_party_fatbin.c",
    ],
    copts = C_FLAGS,
    target_compatible_with = NEEDS_CUDA,
    deps = ["//sdk/plugin:opdock_sdk"],
)

od_test(
    name = "cuda_test",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["bridge_test.cc"],
    ),
    additional_linker_inputs = [":libcuda.so.1"],
    data = [
        ":mistakes.fatbin",
        ":test_driver",
        ":third_party.so",
        "//plugins/cpu:cpu.so",
        "//plugins/cuda:cuda.so",
        "//plugins/std:std.so",
    ],
    env = {"LD_LIBRARY_PATH": "tests/plugins/cuda"},
    linkopts = ["$(location :libcuda.so.1)"],
    target_compatible_with = NEEDS_CUDA,
    deps = [
        ":driver_headers",
        "//tests/plugins/gpu_common:views",
    ],
)

# Apart, because what a bridge makes lasts as long as the process.
od_test(
    name = "bridge_test",
    srcs = [
        "bridge_test.cc",
        "framework.h",
        "//sdk/frameworks:libopdock_bridges.so",
        "//sdk/frameworks/common:bridges.h",
        "//sdk/frameworks/jax:xla_api.h",
    ],
    additional_linker_inputs = [":libcuda.so.1"],
    data = [
        ":test_driver",
        ":third_party.so",
        "//plugins/cuda:cuda.so",
        "//plugins/std:std.so",
    ],
    env = {"LD_LIBRARY_PATH": "tests/plugins/cuda"},
    linkopts = ["$(location :libcuda.so.1)"],
    tags = ["threads"],
    target_compatible_with = NEEDS_CUDA,
    deps = [":driver_headers"],
)
