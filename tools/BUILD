package(default_visibility = ["//visibility:public"])

exports_files(["exports.lds"])

constraint_setting(name = "never")

# No platform has this, so a target that requires it is skipped.
constraint_value(
    name = "incompatible",
    constraint_setting = ":never",
)

config_setting(
    name = "x86_64",
    values = {"cpu": "k8"},
)

config_setting(
    name = "address_sanitizer",
    define_values = {"sanitizer": "address"},
)

config_setting(
    name = "thread_sanitizer",
    define_values = {"sanitizer": "thread"},
)

config_setting(
    name = "gcc",
    flag_values = {"@bazel_tools//tools/cpp:compiler": "gcc"},
)

# If a test's options differ from these, GCC reads the plain header instead.
genrule(
    name = "precompile_googletest",
    testonly = True,
    srcs = ["googletest.h"],
    outs = [
        "precompiled/googletest.h",
        "precompiled/googletest.h.gch",
    ],
    cmd = "cp $< $(location precompiled/googletest.h) && $(CC) -std=c++17 -DNDEBUG -fPIC " +
          "-fstack-protector -x c++-header $< -o $(location precompiled/googletest.h.gch)" + select({
        ":thread_sanitizer": " -fsanitize=thread -g1",
        "//conditions:default": "",
    }),
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
)

cc_library(
    name = "precompiled_googletest",
    testonly = True,
    textual_hdrs = select({
        ":gcc": [":precompile_googletest"],
        "//conditions:default": [],
    }),
)
