"""Compiles the sources of vector/ for one instruction set."""

load("//tools:rules.bzl", "od_c_library")

AVX2_FLAGS = ["-mavx2", "-mf16c", "-mfma"]
AVX512_FLAGS = AVX2_FLAGS + ["-DSIMD_AVX512", "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]

# For each group of sources in the BUILD file, what they are compiled with. See vector/simd.h.
_DEFINES = {
    "float32": [],
    "float64": ["-DSIMD_FLOAT64"],
    "vnni": ["-DSIMD_VNNI"],
    "bf16": ["-DSIMD_BF16"],
}

def vector_level(name, copts, groups = ["float32", "float64"], cpu = "x86_64", deps = [], **attributes):
    """A library with the kernel entries of one level. It is empty on any other architecture.

    Args:
      name: of the library.
      copts: the options that choose the level.
      groups: of sources. Those for dot products need the level's float32 group beside them.
      cpu: the architecture.
      deps: more libraries that the sources need.
      **attributes: as for cc_library.
    """
    for group in groups:
        od_c_library(
            name = name + "_" + group,
            srcs = select({
                "//tools:" + cpu: ["//plugins/cpu:vector_" + group + "_sources"],
                "//conditions:default": [],
            }),
            copts = copts + _DEFINES[group],
            deps = deps + ["//plugins/cpu:vector_headers"],
            alwayslink = True,
            **attributes
        )
    native.cc_library(
        name = name,
        deps = [name + "_" + group for group in groups],
        linkstatic = True,
        **attributes
    )
