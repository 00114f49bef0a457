#include <ATen/ops/add.h>
#include <ATen/ops/arange.h>
#include <c10/core/InferenceMode.h>

#include "tests/benchmarks/peers/calls.h"

float torch_add(int count) {
  const c10::InferenceMode without_autograd;
  const at::Tensor x = at::arange(1, 5, at::kFloat), y = at::arange(10, 14, at::kFloat);
  at::Tensor sum;
  for (int i = 0; i < count; i++) sum = at::add(x, y);
  return sum.data_ptr<float>()[3];
}
