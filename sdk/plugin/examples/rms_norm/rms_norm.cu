// One block for each row, of a whole number of warps.
#include <math.h>
#include <stdint.h>

constexpr unsigned kWarpSize = 32;

extern "C" __global__ void rms_norm_rows(const float *x, const float *gamma, float *y, int64_t rows,
                                         int64_t width, float epsilon) {
  __shared__ float warp_sums[kWarpSize];
  for (int64_t row = blockIdx.x; row < rows; row += gridDim.x) {
    const int64_t first = row * width;
    float sum = 0;
    for (int64_t i = threadIdx.x; i < width; i += blockDim.x) sum += x[first + i] * x[first + i];
    for (unsigned lanes = kWarpSize / 2; lanes; lanes /= 2) sum += __shfl_xor_sync(~0u, sum, lanes);
    if (threadIdx.x % kWarpSize == 0) warp_sums[threadIdx.x / kWarpSize] = sum;
    __syncthreads();
    float total = 0;
    for (unsigned warp = 0; warp < blockDim.x / kWarpSize; warp++) total += warp_sums[warp];
    __syncthreads();  // The next row overwrites the sums.
    const float scale = 1 / sqrtf(total / static_cast<float>(width) + epsilon);
    for (int64_t i = threadIdx.x; i < width; i += blockDim.x) {
      y[first + i] = x[first + i] * scale * gamma[i];
    }
  }
}
