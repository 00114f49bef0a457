#include "opdock/cuda.h"

extern "C" __global__ void checked_root(const float *x, float *y, int64_t count,
                                        uint32_t *fault_word, uint32_t fault) {
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += step) {
    if (x[i] < 0) od_cuda_raise(fault_word, fault);
    y[i] = sqrtf(x[i]);
  }
}

extern "C" __global__ void accumulate_pair(float *a, int64_t a_stride, float *b, int64_t b_stride,
                                           const float *x, int64_t x_stride, float step,
                                           int64_t count) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const float addend = x ? x[i * x_stride] : 0;
  a[i * a_stride] += addend + step;
  b[i * b_stride] += addend - step;
}
