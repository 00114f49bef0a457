// Kernels that can be told to make the mistakes that the test driver must expose.
#include <stdint.h>

constexpr int kThreads = 64;

extern "C" __global__ void __launch_bounds__(kThreads)
    reverse(int32_t *values, int32_t has_barrier) {
  __shared__ int32_t shared[kThreads];
  shared[threadIdx.x] = values[threadIdx.x];
  if (has_barrier) __syncthreads();
  values[threadIdx.x] = shared[kThreads - 1 - threadIdx.x];
}

extern "C" __global__ void swap_pairs(int32_t *values, int32_t active_threads) {
  if (int32_t(threadIdx.x) >= active_threads) return;
  values[threadIdx.x] = __shfl_xor_sync(0xffffffffu, values[threadIdx.x], 1);
}

extern "C" __global__ void store_at(char *bytes, int32_t offset) {
  *reinterpret_cast<int32_t *>(bytes + offset) = 1;
}

// Passes each value through the word `index` of dynamic shared memory, and adds one.
extern "C" __global__ void through_shared(int32_t *values, int32_t index) {
  extern __shared__ int32_t words[];
  words[index] = values[threadIdx.x] + 1;
  __syncthreads();
  values[threadIdx.x] = words[index];
}
