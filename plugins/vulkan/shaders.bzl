"""Compiles the Vulkan plugin's shaders."""

load("@opdock_glslc//:glslc.bzl", "COOPERATIVE_GLSLC")

def embedded_shaders(name, glslc_flags = [], cooperative = True):
    """Makes NAME.c, which defines what kernels/shaders.h declares.

    Args:
      name: of the target.
      glslc_flags: more flags for the compiler, without spaces or quotes.
      cooperative: whether to have the variants for cooperative matrices, where they can be built.
    """
    embed = str(Label("//plugins/vulkan:embed_shaders.sh"))
    shaders = str(Label("//plugins/vulkan:shaders"))
    native.genrule(
        name = name,
        srcs = [shaders, str(Label("//plugins/vulkan:shader_includes"))],
        outs = [name + ".c"],
        cmd = "COOPERATIVE_GLSLC='%s' GLSLC_FLAGS='%s' $(location %s) $(locations %s) > $@" % (
            COOPERATIVE_GLSLC if cooperative else "",
            " ".join(glslc_flags),
            embed,
            shaders,
        ),
        tools = [embed],
    )
