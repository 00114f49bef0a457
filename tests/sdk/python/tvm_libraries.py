"""Makes a library here: `inline` with tvm-ffi's builder, or `compiled` with TVM."""

import shutil
import sys

SOURCE = r"""
#include <cmath>
#include <tvm/ffi/extra/c_env_api.h>
using tvm::ffi::TensorView;

static float *floats(TensorView x) { return static_cast<float *>(x.data_ptr()); }

void scale(TensorView x, double factor, TensorView y) {
  for (int64_t i = 0; i < x.numel(); i++) floats(y)[i] = floats(x)[i] * factor;
}

void softmax(TensorView x, TensorView y) {
  TVM_FFI_ICHECK(x.ndim() == 2);
  for (int64_t row = 0, width = x.size(1); width && row < x.size(0); row++) {
    const float *in = floats(x) + row * width;
    double largest = in[0], sum = 0;
    for (int64_t i = 0; i < width; i++) largest = std::fmax(largest, in[i]);
    for (int64_t i = 0; i < width; i++) sum += std::exp(in[i] - largest);
    for (int64_t i = 0; i < width; i++)
      floats(y)[row * width + i] = std::exp(in[i] - largest) / sum;
  }
}

// It takes the owning type.
void add_into(tvm::ffi::Tensor table, int64_t step,
              tvm::ffi::Optional<TensorView> more, tvm::ffi::String mode) {
  if (mode != "add") TVM_FFI_THROW(ValueError) << "no mode " << mode;
  for (int64_t i = 0; i < table.numel(); i++)
    floats(table)[i] += step + (more.has_value() ? floats(more.value())[i] : 0);
}

void describe(TensorView x, TensorView y, void *stream) {
  const DLDevice device = x.device();
  TVM_FFI_THROW(RuntimeError) << "device " << device.device_type << ", current "
      << (stream && stream == TVMFFIEnvGetStream(device.device_type, device.device_id));
}
"""


def inline():
    import tvm_ffi.cpp

    functions = ["scale", "softmax", "add_into", "describe"]
    built = tvm_ffi.cpp.build_inline(
        "rows", cpp_sources=SOURCE, functions=functions, build_directory="build"
    )
    shutil.copy(built, "rows.so")


def compiled():
    """Two parallel loops, with a temporary between them."""
    import tvm
    from tvm import te

    rows, width = te.var("rows"), te.var("width")
    x, k = te.placeholder((rows, width)), te.reduce_axis((0, width))
    squares = te.compute((rows,), lambda i: te.sum(x[i, k] * x[i, k], axis=k), name="squares")
    y = te.compute((rows, width), lambda i, j: x[i, j] / te.sqrt(squares[i] + 1), name="y")
    function = te.create_prim_func([x, y]).with_attr("global_symbol", "unit")
    schedule = tvm.s_tir.Schedule(tvm.IRModule({"unit": function}))
    schedule.work_on("unit")
    for block in "squares", "y":
        schedule.parallel(schedule.get_loops(schedule.get_sblock(block))[0])
    tvm.compile(schedule.mod, target="llvm").export_library("unit.so")


if __name__ == "__main__":
    {"inline": inline, "compiled": compiled}[sys.argv[1]]()
