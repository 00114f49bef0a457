// RmsNorm by hand, in XLA's C++ interface.
#include <xla/ffi/api/ffi.h>

#include "tests/sdk/frameworks/benchmark/rms_norm.h"

namespace ffi = xla::ffi;
using Floats = ffi::Buffer<ffi::F32>;

// NOLINTNEXTLINE(performance-unnecessary-value-param): XLA passes these small views by value.
static ffi::Error Compute(Floats x, Floats gamma, ffi::Result<Floats> y, double epsilon) {
  const auto width = static_cast<int64_t>(gamma.element_count());
  if (x.dimensions().size() == 0 || x.dimensions().back() != width) {
    return ffi::Error::InvalidArgument("the sizes differ");
  }
  RmsNorm(x.typed_data(), gamma.typed_data(), y->typed_data(),
          static_cast<int64_t>(x.element_count()), width, epsilon);
  return ffi::Error::Success();
}

XLA_FFI_DEFINE_HANDLER_SYMBOL(
    ByHand, Compute,
    ffi::Ffi::Bind().Arg<Floats>().Arg<Floats>().Ret<Floats>().Attr<double>("epsilon"));
