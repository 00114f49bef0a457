// One block for each row, of a whole number of warps. The sum is in double, where no float32
// overflows.
#include <math.h>
#include <stdint.h>

constexpr unsigned kWarpSize = 32;

extern "C" __global__ void rms_norm_rows(const float *x, const float *gamma, float *y, int64_t rows,
                                         int64_t width, float epsilon) {
  __shared__ double warp_sums[kWarpSize];
  for (int64_t row = blockIdx.x; row < rows; row += gridDim.x) {
    const int64_t first = row * width;
    double sum = 0;
    for (int64_t i = threadIdx.x; i < width; i += blockDim.x)
      sum += double{x[first + i]} * x[first + i];
    for (unsigned lanes = kWarpSize / 2; lanes; lanes /= 2) sum += __shfl_xor_sync(~0u, sum, lanes);
    if (threadIdx.x % kWarpSize == 0) warp_sums[threadIdx.x / kWarpSize] = sum;
    __syncthreads();
    double total = 0;
    for (unsigned warp = 0; warp < blockDim.x / kWarpSize; warp++) total += warp_sums[warp];
    __syncthreads();  // The next row overwrites the sums.
    const double scale = 1 / sqrt(total / static_cast<double>(width) + epsilon);
    for (int64_t i = threadIdx.x; i < width; i += blockDim.x) {
      y[first + i] = static_cast<float>(x[first + i] * scale) * gamma[i];
    }
  }
}
