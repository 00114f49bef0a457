load("//plugins/cuda:cuda.bzl", "NEEDS_CUDA")
load("//tools:rules.bzl", "TEST_FLAGS", "od_test")

cc_library(
    name = "exactness",
    testonly = True,
    srcs = ["exactness.cc"],
    hdrs = ["exactness.h"],
    copts = TEST_FLAGS,
    linkstatic = True,
    visibility = ["//tests/plugins/cpu:__pkg__"],
    deps = ["//tests/support"],
)

cc_library(
    name = "views",
    testonly = True,
    hdrs = ["views.h"],
    visibility = ["//tests/plugins:__subpackages__"],
    deps = ["//tests/support"],
)

cc_library(
    name = "suite",
    testonly = True,
    srcs = glob([
        "*_test.cc",
        "device_fixture.*",
    ]),
    copts = TEST_FLAGS,
    data = [
        "//plugins/cpu:cpu.so",
        "//plugins/std:std.so",
    ],
    linkstatic = True,
    visibility = [
        "//tests/gpu_bundle:__pkg__",
        "//tests/plugins/vulkan:__pkg__",
    ],
    deps = [
        ":exactness",
        ":views",
        "//plugins/gpu_common",
        "//tests/plugins:child",
        "//tests/support",
    ],
    alwayslink = True,
)

STANDARD_PLUGINS = "plugins/std/std.so plugins/cpu/cpu.so "

[
    od_test(
        name = name,
        timeout = "long",
        args = ["--gtest_filter=" + tests],
        data = [
            "//plugins/vulkan:vulkan.so",
            "//tests/plugins/vulkan:leaks.supp",
        ],
        env = {
            "LSAN_OPTIONS": "suppressions=tests/plugins/vulkan/leaks.supp",
            "OPDOCK_TEST_DEVICE": "vulkan",
            "OPDOCK_TEST_PLUGINS": STANDARD_PLUGINS + "plugins/vulkan/vulkan.so",
            "OPDOCK_VULKAN_STAGING": staging,
            "OPDOCK_VULKAN_VALIDATE": "1",
        },
        tags = ["slow-under-sanitizer"] if tests == "*" else [],
        deps = [":suite"],
    )
    # Staging changes only how tensors are copied.
    for name, staging, tests in [
        ("vulkan_staging_test", "1", "*"),
        ("vulkan_test", "0", "Streams.*"),
    ]
]

od_test(
    name = "cuda_test_driver_test",
    timeout = "long",
    data = [
        "//plugins/cuda:if_available",
        "//tests/plugins/cuda:test_driver",
    ],
    env = {
        "LD_LIBRARY_PATH": "tests/plugins/cuda",
        "OPDOCK_TEST_DEVICE": "cuda",
        "OPDOCK_TEST_PLUGINS": STANDARD_PLUGINS + "plugins/cuda/cuda.so",
    },
    target_compatible_with = NEEDS_CUDA,
    deps = [":suite"],
)
