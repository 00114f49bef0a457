"""Rules that give all of opdock's targets the same flags."""

RELEASE = "0.1.0"

WARNINGS = ["-Wall", "-Wextra", "-Werror"]

# Contraction is off so that a result does not depend on the compiler's choice of fused operations.
C_FLAGS = WARNINGS + [
    "-std=c11",
    "-D_GNU_SOURCE",
    "-DOD_RELEASE=\\\"%s\\\"" % RELEASE,
    "-Wshadow",
    "-Wmissing-prototypes",
    "-fvisibility=hidden",
    "-ffp-contract=off",
]

def od_c_library(name, copts = [], **attributes):
    """A C11 library. Its symbols are hidden unless they are marked OD_EXPORT."""
    native.cc_library(name = name, copts = C_FLAGS + copts, linkstatic = True, **attributes)

def od_test(name, deps = [], copts = [], size = "small", timeout = "moderate", **attributes):
    """A GoogleTest suite with the helpers of //tests/support."""
    native.cc_test(
        name = name,
        copts = WARNINGS + ["-O1", "-Wno-missing-field-initializers"] + copts,
        deps = deps + ["//tests/support", "//third_party:googletest_main"],
        size = size,
        timeout = timeout,
        **attributes
    )
