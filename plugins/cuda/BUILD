load("//sdk/plugin:plugin.bzl", "opdock_plugin")
load("//tools:rules.bzl", "C_FLAGS")
load(":cuda.bzl", "CUDA_MODULES", "NEEDS_CUDA", "cuda_fatbin", "if_cuda", "report_missing_toolkit")

package(default_visibility = [
    "//:__pkg__",
    "//tests:__subpackages__",
])

exports_files(["embed_fatbin.sh"] + glob(["kernels/*.cu"]))

report_missing_toolkit(name = "the CUDA plugin")

constraint_setting(name = "toolkit")

# No platform has it.
constraint_value(
    name = "never",
    constraint_setting = ":toolkit",
    visibility = ["//visibility:public"],
)

filegroup(
    name = "kernel_headers",
    srcs = glob([
        "kernels/*.cuh",
        "kernels/*.h",
    ]) + ["//plugins/gpu_common:plans.h"],
)

[
    cuda_fatbin(
        name = module,
        src = "kernels/%s.cu" % module,
        hdrs = [":kernel_headers"],
    )
    for module in CUDA_MODULES
]

opdock_plugin(
    name = "cuda",
    srcs = glob([
        "**/*.c",
        "**/*.h",
    ]) + [module + "_fatbin.c" for module in CUDA_MODULES],
    copts = C_FLAGS,
    linkopts = [
        "-ldl",
        "-pthread",
    ],
    target_compatible_with = NEEDS_CUDA,
    deps = [
        "//plugins/gpu_common",
        "//sdk/plugin:opdock_sdk",
        "@opdock_cuda_toolkit//:headers",
    ],
)

filegroup(
    name = "if_available",
    srcs = if_cuda([":cuda.so"]),
)
