"""Compiles the sources of vector/ for one instruction set."""

load("//tools:rules.bzl", "od_c_library")

def vector_level(name, copts, deps = [], **attributes):
    """A library with the rows of one level, for float32 and float64. It is empty except on x86-64.

    Args:
      name: of the library.
      copts: the options that choose the level; see vector/simd.h.
      deps: more libraries that the sources need.
      **attributes: as for cc_library.
    """
    element_types = {"float32": [], "float64": ["-DSIMD_FLOAT64"]}
    for element_type, defines in element_types.items():
        od_c_library(
            name = name + "_" + element_type,
            srcs = select({
                "//tools:x86_64": ["//plugins/cpu:vector_" + element_type + "_sources"],
                "//conditions:default": [],
            }),
            copts = copts + defines,
            deps = deps + ["//plugins/cpu:vector_headers"],
            alwayslink = True,
            **attributes
        )
    native.cc_library(
        name = name,
        deps = [name + "_" + element_type for element_type in element_types],
        linkstatic = True,
        **attributes
    )
