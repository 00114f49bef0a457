// The threads of a block that work on one result.
#ifndef PLUGINS_CUDA_KERNELS_TEAM_CUH_
#define PLUGINS_CUDA_KERNELS_TEAM_CUH_

#include "plugins/cuda/kernels/common.cuh"

template <typename T>
DEVICE T exchange_in_warp(T value, uint32_t lane_mask) {
  static_assert(sizeof(T) % sizeof(uint32_t) == 0, "a shuffle moves whole words");
  uint32_t words[sizeof(T) / sizeof(uint32_t)];
  memcpy(words, &value, sizeof value);
  for (uint32_t &word : words) word = __shfl_xor_sync(0xffffffffu, word, lane_mask);
  memcpy(&value, words, sizeof value);
  return value;
}

struct Team {
  uint32_t size;
  uint32_t stride;
  uint32_t member;  // This thread's place in the team.
  uint32_t index;   // The team's place in its row of the grid.

  DEVICE explicit Team(team_shape shape)
      : size(1u << shape.size_log2),
        stride(1u << shape.stride_log2),
        member((threadIdx.x >> shape.stride_log2) & (size - 1)),
        index((thread_index() >> (shape.size_log2 + shape.stride_log2) << shape.stride_log2) +
              (threadIdx.x & (stride - 1))) {}

  // Gives each member the combination of all their values: by shuffles within a warp, and through
  // shared memory between warps. Every thread of the block must call it.
  template <typename T, typename Combine>
  DEVICE T combine(T value, Combine combine_two) const {
    __shared__ T values[BLOCK_THREADS];
    const uint32_t span = size * stride;
    uint32_t step = stride;
#pragma unroll 1
    for (; step < span && step < WARP_THREADS; step *= 2) {
      value = combine_two(value, exchange_in_warp(value, step));
    }
    if (step == span) return value;
    values[threadIdx.x] = value;
    __syncthreads();
    const uint32_t first = threadIdx.x & ~(span - step);
    value = values[first];
#pragma unroll 1
    for (uint32_t i = step; i < span; i += step) value = combine_two(value, values[first + i]);
    __syncthreads();
    return value;
  }
};

#endif  // PLUGINS_CUDA_KERNELS_TEAM_CUH_
