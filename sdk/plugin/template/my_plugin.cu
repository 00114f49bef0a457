#include <stdint.h>

extern "C" __global__ void scale_elements(const float *x, float *y, int64_t count, float factor) {
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += step) {
    y[i] = factor * x[i];
  }
}
