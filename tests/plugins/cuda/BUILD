load("@opdock_cuda_toolkit//:toolkit.bzl", "CUBLAS_MAJOR", "CUDNN_MAJOR")
load("//plugins/cuda:cuda.bzl", "CUDA_MODULES", "NEEDS_CUDA", "NEEDS_CUDNN", "cuda_fatbin", "if_cuda", "if_cudnn")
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

# Every kernel that the driver can run: a module's name, its source, and the label of its
# fatbin and its PTX without the ending.
KERNELS = [
    (
        module,
        "//plugins/cuda:kernels/%s.cu" % module,
        "//plugins/cuda:" + module,
    )
    for module in CUDA_MODULES
] + [(
    module,
    source,
    module,
) for module, source in OTHER_MODULES.items()]

[
    genrule(
        name = module + "_for_host",
        srcs = [
            "driver/host_source.sh",
            source,
        ],
        outs = [module + "_for_host.cc"],
        cmd = "sh $(location driver/host_source.sh) $(location {0}) $(location {1}.ptx) $(location {1}.fatbin) >$@".format(source, built),
        target_compatible_with = NEEDS_CUDA,
        tools = [
            built + ".ptx",
            built + ".fatbin",
        ],
    )
    for module, source, built in KERNELS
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
    deps = [
        "//sdk/plugin:opdock_sdk",
        "@opdock_cuda_toolkit//:headers",
    ],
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
        exclude = [
            "driver/cublas.cc",
            "driver/cudnn.cc",
        ],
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

[
    cc_binary(
        name = library,
        srcs = [source],
        additional_linker_inputs = [":libcuda.so.1"],
        copts = DRIVER_FLAGS + [
            "-O3",
            "-fno-strict-aliasing",
        ],
        linkopts = [
            "$(location :libcuda.so.1)",
            "-Wl,-z,defs",
        ],
        linkshared = True,
        target_compatible_with = needs,
        deps = [":driver_headers"],
    )
    for library, source, needs in [
        (
            "libcublasLt.so." + CUBLAS_MAJOR,
            "driver/cublas.cc",
            NEEDS_CUDA,
        ),
        (
            "libcudnn.so." + CUDNN_MAJOR,
            "driver/cudnn.cc",
            NEEDS_CUDNN,
        ),
    ]
]

filegroup(
    name = "test_driver",
    srcs = if_cuda([
        ":libcuda.so.1",
        ":libcublasLt.so." + CUBLAS_MAJOR,
    ]) + if_cudnn([":libcudnn.so." + CUDNN_MAJOR]),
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
        exclude = [
            "bridge_test.cc",
            "cudnn_test.cc",
        ],
    ) + if_cudnn(
        ["cudnn_test.cc"],
    ),
    additional_linker_inputs = [":libcuda.so.1"],
    data = [
        ":mistakes.fatbin",
        ":test_driver",
        ":third_party.so",
        "//plugins/cpu:cpu.so",
        "//plugins/cuda:cuda.so",
        "//plugins/cudnn:if_available",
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
