"""Builds CUDA kernels into a plugin, where there is a toolkit."""

load("@opdock_cuda_toolkit//:toolkit.bzl", "ARCHITECTURES", "CUDNN_MAJOR", "NVCC", "WHY_MISSING")

# For `target_compatible_with`: skips the target where there is no toolkit.
NEEDS_CUDA = ["//plugins/cuda:never"] if WHY_MISSING else []

# The same, for a toolkit that lacks cuDNN's headers.
NEEDS_CUDNN = ["//plugins/cuda:never"] if CUDNN_MAJOR == "0" else []

# Another project that builds opdock has it in a folder.
_ROOT = Label("//include").workspace_root or "."

# Nothing is fused unless the source says so.
_NVCC = "'%s' -fmad=false -Werror=all-warnings " % NVCC
_PTX_FLAGS = "-ptx -arch=compute_75 -std=c++17 -I%s -I%s/include" % (_ROOT, _ROOT)

# The code for sm_80 also runs on 8.6 to 8.9, and that for Blackwell on its own family. The driver
# compiles the PTX for anything newer.
_FATBIN_FLAGS = "-fatbin -Xfatbin=-compress-all '-gencode=arch=compute_75,code=[%s,compute_75]'" % (
    ",".join(["sm_" + each for each in ARCHITECTURES])
)

def if_cuda(items):
    """Returns `items`, or an empty list where there is no toolkit."""
    return [] if WHY_MISSING else items

def if_cudnn(items):
    """Returns `items`, or an empty list where the toolkit has no cuDNN."""
    return [] if NEEDS_CUDNN else items

def report_missing_toolkit(name):
    """Says that the target `name` is skipped, if it is."""
    if WHY_MISSING:
        print("skipping %s and its tests: %s" % (name, WHY_MISSING))

def cuda_fatbin(name, src, hdrs = [], **attributes):
    """Compiles a .cu file to NAME.ptx and NAME.fatbin, and embeds that in the C file NAME_fatbin.c.

    The C file defines `const uint64_t NAME_fatbin[]` and `const uint64_t NAME_fatbin_bytes`.

    Args:
      name: a C identifier.
      src: the .cu file.
      hdrs: what it includes, apart from opdock's public headers.
      **attributes: as for genrule.
    """
    native.genrule(
        name = name + "_fatbin",
        srcs = [src, "//include:plugin_headers"] + hdrs,
        outs = [name + ".ptx", name + ".fatbin"],
        cmd = " && ".join([
            _NVCC + "%s $(location %s) -o $(location %s.ptx)" % (_PTX_FLAGS, src, name),
            _NVCC + "%s $(location %s.ptx) -o $(location %s.fatbin)" % (_FATBIN_FLAGS, name, name),
        ]),
        message = "Compiling CUDA kernels",
        tags = ["manual"],
        target_compatible_with = NEEDS_CUDA,
        **attributes
    )

    # As a tool, the fatbin is compiled once, and not again for each sanitizer.
    embed = "//plugins/cuda:embed_fatbin.sh"
    native.genrule(
        name = name + "_embedded",
        srcs = [embed],
        tools = [name + ".fatbin"],
        outs = [name + "_fatbin.c"],
        cmd = "sh $(location %s) %s $(location %s.fatbin) >$@" % (embed, name, name),
        target_compatible_with = NEEDS_CUDA,
        **attributes
    )

# The plugin's own files in kernels/.
CUDA_MODULES = ["binary", "images", "movement", "normalization", "products", "reductions", "transformer", "unary"]
