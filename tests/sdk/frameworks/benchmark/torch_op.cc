// RmsNorm by hand, in PyTorch's C++ interface.
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <torch/library.h>

#include "tests/sdk/frameworks/benchmark/rms_norm.h"

static at::Tensor Compute(const at::Tensor &given_x, const at::Tensor &given_gamma,
                          double epsilon) {
  const at::Tensor x = given_x.contiguous(), gamma = given_gamma.contiguous();
  TORCH_CHECK(gamma.dim() == 1 && x.size(-1) == gamma.size(0), "the sizes differ");
  at::Tensor y = at::empty(x.sizes(), x.options());
  RmsNorm(x.const_data_ptr<float>(), gamma.const_data_ptr<float>(), y.mutable_data_ptr<float>(),
          x.numel(), gamma.numel(), epsilon);
  return y;
}

TORCH_LIBRARY(by_hand, library) {
  library.def("RmsNorm(Tensor x, Tensor gamma, *, float epsilon=1e-6) -> Tensor");
  library.impl("RmsNorm", c10::DispatchKey::CPU, TORCH_FN(Compute));
}
