#include "opdock/cuda.h"

extern "C" __global__ void checked_root(const float *x, float *y, int64_t count,
                                        uint32_t *fault_word, uint32_t fault) {
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += step) {
    if (x[i] < 0) od_cuda_raise(fault_word, fault);
    y[i] = sqrtf(x[i]);
  }
}
