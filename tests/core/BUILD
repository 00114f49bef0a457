load("//tools:rules.bzl", "od_test")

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
    name = "eager_test",
    srcs = ["eager_test.cc"],
    tags = ["threads"],
)

od_test(
    name = "loader_test",
    srcs = ["loader_test.cc"],
    data = ["//tests/fixtures:sample_plugins"],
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

od_test(
    name = "device_test",
    srcs = [
        "device_test.cc",
        "lazy_device.cc",
        "lazy_device.h",
    ],
    tags = ["threads"],
)

# It replaces malloc, as the sanitizers do.
od_test(
    name = "allocation_test",
    srcs = ["allocation_test.cc"],
    data = [
        "//plugins/cpu:cpu.so",
        "//plugins/std:std.so",
    ],
    tags = ["no-sanitizer"],
    deps = ["//sdk/host:model"],
)
