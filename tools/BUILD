load(":rules.bzl", "EVERY_PACKAGE")

package(default_visibility = ["//visibility:public"])

# Other projects, but not the parts of this one that must not depend on the host API.
package_group(
    name = "hosts",
    packages = [
        EVERY_PACKAGE,
        "-//core/...",
        "-//include/...",
        "-//plugins/...",
        "-//sdk/plugin/...",
    ],
)

# Other projects, and all of this one but the core and the headers.
package_group(
    name = "plugin_authors",
    packages = [
        EVERY_PACKAGE,
        "-//core/...",
        "-//include/...",
    ],
)

exports_files([
    "exports.lds",
    "rules.bzl",
])

config_setting(
    name = "aarch64",
    constraint_values = ["@platforms//cpu:aarch64"],
)

config_setting(
    name = "x86_64",
    constraint_values = ["@platforms//cpu:x86_64"],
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
