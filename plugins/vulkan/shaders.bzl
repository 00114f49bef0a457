"""Compiles the Vulkan plugin's shaders."""

def embedded_shaders(name, glslc_flags = []):
    """Makes NAME.c, which defines what kernels/shaders.h declares.

    Args:
      name: of the target.
      glslc_flags: more flags for the compiler, without spaces or quotes.
    """
    embed = str(Label("//plugins/vulkan:embed_shaders.sh"))
    shaders = str(Label("//plugins/vulkan:shaders"))
    native.genrule(
        name = name,
        srcs = [shaders, str(Label("//plugins/vulkan:shader_includes"))],
        outs = [name + ".c"],
        cmd = "GLSLC_FLAGS='%s' $(location %s) $(locations %s) > $@" % (" ".join(glslc_flags), embed, shaders),
        tools = [embed],
    )
