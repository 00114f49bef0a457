"""Times ctx.ops.AddV2 on four floats, beside NumPy and tvm-ffi."""

import numpy
import tvm_ffi
from harness import build, compare
from tvm_ffi import libinfo

import opdock

includes = [libinfo.find_include_path(), libinfo.find_dlpack_include_path()]
tvm = tvm_ffi.load_module(build("tvm_op", *(f"-I{x}" for x in includes), libinfo.find_libtvm_ffi()))
ctx = opdock.Context(threads=1)
a, b, out = numpy.float32([1, 2, 3, 4]), numpy.float32([5, 6, 7, 8]), numpy.zeros(4, "float32")
x, y = ctx.ops.Identity(a.tolist()), ctx.ops.Identity(b.tolist())
add, tvm_add, tvm_add_into = ctx.ops.AddV2, tvm.add, tvm.add_into

tvm_add_into(a, b, out)
for result in (add(x, y), add(a, b), tvm_add(a, b), out):
    numpy.testing.assert_array_equal(numpy.from_dlpack(result), a + b, strict=True)

compare(
    "Each library's own tensors",
    {"numpy.add(a, b)": "numpy.add(a, b)", "ctx.ops.AddV2(x, y)": "ctx.ops.AddV2(x, y)"},
    globals(),
)
compare(
    "NumPy arguments, with the function looked up beforehand",
    {
        "tvm-ffi, allocating the result": "tvm_add(a, b)",
        "tvm-ffi, given the result": "tvm_add_into(a, b, out)",
        "AddV2, allocating the result": "add(a, b)",
    },
    globals(),
)
scalar = ctx.tensor(2.0)
compare(
    "A scalar that changes on every call",
    {"AddV2(x, tensor)": "add(x, scalar)", "AddV2(x, 2.0)": "add(x, 2.0)"},
    globals(),
)
