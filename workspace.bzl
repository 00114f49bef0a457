"""For the WORKSPACE of a project that builds opdock from source."""

load("//third_party:cuda_toolkit.bzl", "cuda_toolkit")
load("//third_party:glslc.bzl", "glslc")

# buildifier: disable=unnamed-macro
def opdock_repositories():
    """Declares the repositories that opdock's targets need. None of them downloads anything."""
    cuda_toolkit(name = "opdock_cuda_toolkit")
    glslc(name = "opdock_glslc")
