load("//tools:rules.bzl", "TEST_FLAGS", "od_c_library", "od_test")

od_test(
    name = "tensor_test",
    srcs = ["tensor_test.cc"],
)

od_test(
    name = "schema_test",
    srcs = ["schema_test.cc"],
)

od_test(
    name = "factory_table_test",
    srcs = ["factory_table_test.cc"],
)

od_test(
    name = "flags_test",
    srcs = ["flags_test.cc"],
)

od_test(
    name = "eager_test",
    srcs = ["eager_test.cc"],
    tags = ["threads"],
)

od_test(
    name = "inspect_test",
    srcs = ["inspect_test.cc"],
    data = [
        "//plugins/cpu:cpu.so",
        "//plugins/std:std.so",
        "//tests/fixtures:sample_plugins",
    ],
)

[
    od_test(
        name = name,
        srcs = [
            "loader_fixture.h",
            name + ".cc",
        ],
        data = [
            "//core:libopdock.so.1",
            "//core:opdock-trial",
            "//tests/fixtures:sample_plugins",
        ],
    )
    for name in [
        "loader_test",
        "loader_safety_test",
    ]
]

od_test(
    name = "kernel_cache_test",
    srcs = ["kernel_cache_test.cc"],
    tags = ["threads"],
    deps = [":lazy_device"],
)

od_test(
    name = "signature_shapes_test",
    srcs = ["signature_shapes_test.cc"],
)

[
    od_test(
        name = name,
        srcs = [name + ".cc"],
        deps = [":lazy_device"],
    )
    for name in [
        "arguments_test",
        "kernel_needs_test",
        "narrow_dtypes_test",
    ]
]

od_test(
    name = "host_memory_test",
    srcs = ["host_memory_test.cc"],
    tags = ["threads"],
)

od_test(
    name = "outputs_test",
    srcs = ["outputs_test.cc"],
)

od_test(
    name = "exception_test",
    srcs = ["exception_test.cc"],
    data = ["//tests/fixtures:sample_plugins"],
    tags = ["threads"],
    deps = [":lazy_device"],
)

# A sanitizer's own locks are not safe to fork with.
od_test(
    name = "fork_test",
    srcs = ["fork_test.cc"],
    data = ["//tests/fixtures:sample_plugins"],
    tags = ["no-sanitizer"],
    deps = [":lazy_device"],
)

od_test(
    name = "control_groups_test",
    srcs = ["control_groups_test.cc"],
    deps = [":control_groups"],
)

od_c_library(
    name = "control_groups",
    testonly = True,
    srcs = ["//core:control_groups"],
    hdrs = ["//core:control_groups"],
    deps = ["//include:host"],
)

od_test(
    name = "reload_test",
    srcs = ["reload_test.cc"],
    data = [
        "//tests/fixtures:sample_plugins",
        "//tests/sdk/cli:toy_device.so",
    ],
    tags = ["threads"],
)

od_test(
    name = "fusion_test",
    srcs = ["fusion_test.cc"],
)

od_test(
    name = "graph_test",
    srcs = ["graph_test.cc"],
)

od_test(
    name = "session_test",
    srcs = ["session_test.cc"],
    tags = ["threads"],
)

cc_library(
    name = "lazy_device",
    testonly = True,
    srcs = ["lazy_device.cc"],
    hdrs = ["lazy_device.h"],
    copts = TEST_FLAGS,
    linkstatic = True,
    visibility = ["//tests:__subpackages__"],
    deps = ["//tests/support"],
)

od_test(
    name = "device_test",
    srcs = ["device_test.cc"],
    tags = ["threads"],
    deps = [":lazy_device"],
)

# It replaces malloc, as the sanitizers do.
od_test(
    name = "allocation_test",
    srcs = ["allocation_test.cc"],
    data = [
        "//core:libopdock.so.1",
        "//core:opdock-trial",
        "//plugins/cpu:cpu.so",
        "//plugins/std:std.so",
        "//plugins/tensor_array:tensor_array.so",
        "//tests/fixtures:stamp_1.so",
        "//tests/fuzz:seeds",
    ],
    tags = ["no-sanitizer"],
    deps = ["//sdk/model"],
)

od_test(
    name = "control_flow_test",
    srcs = ["control_flow_test.cc"],
    data = [
        "//plugins/cpu:cpu.so",
        "//plugins/std:std.so",
    ],
    tags = ["threads"],
    deps = [":lazy_device"],
)
