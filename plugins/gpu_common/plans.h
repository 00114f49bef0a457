// The sizes of a call, as both backends give them to device code. Valid C and CUDA C++; the shaders
// mirror each struct in their push constants. A backend refuses a tensor that 32 bits cannot index.
#ifndef PLUGINS_GPU_COMMON_PLANS_H_
#define PLUGINS_GPU_COMMON_PLANS_H_

#include <stdint.h>

enum { GPU_GATHER_MAX_DEPTH = 16 };

// As od_gather, where each pick is `depth` indices into axes of sizes `dims`. Those axes together
// have `limit` positions. A bad index picks zeros.
typedef struct gpu_gather_plan {
  uint32_t count;  // Of the output's elements.
  uint32_t outer, limit, picks, inner, depth;
  uint32_t fault;  // What a bad index raises; or zero.
  uint32_t dims[GPU_GATHER_MAX_DEPTH];
} gpu_gather_plan;

// The indices are [outer, inner], and the output is [outer, depth, inner].
typedef struct gpu_one_hot_plan {
  uint32_t count, depth, inner;
} gpu_one_hot_plan;

// The elements that are kept lie at most `lower` below the diagonal, and `upper` above it.
typedef struct gpu_band_plan {
  uint32_t count, rows, columns, lower, upper;
} gpu_band_plan;

// Running sums along the middle axis of [lines / inner, length, inner].
typedef struct gpu_scan_plan {
  uint32_t lines, length, inner, is_exclusive, is_reversed;
} gpu_scan_plan;

// An item is a pair of a head's elements, or one of the elements after the pairs. Head h belongs to
// the token h / token_step % tokens, of the batch h / batch_step.
typedef struct gpu_rotary_plan {
  uint32_t count;  // Of items.
  uint32_t head_size, pairs, is_interleaved;
  uint32_t tokens, token_step, batch_step;
  // These lead to a row of the caches or, with `has_positions`, to an element of the positions.
  uint32_t batch_stride, token_stride;
  uint32_t has_positions, cache_rows, fault;
} gpu_rotary_plan;

// In elements. The last axis is contiguous.
typedef struct gpu_head_strides {
  uint32_t batch, head, token;
} gpu_head_strides;

typedef struct gpu_score_strides {
  uint32_t batch, head, query, key;
} gpu_score_strides;

// The `group_size` heads that share keys are one matrix, with a row for each head's each query.
typedef struct gpu_attention_plan {
  uint32_t batch, groups, group_size, queries, keys, depth, value_depth;
  float scale, softcap, mask_value;
  gpu_head_strides query, key, value, output;
  gpu_score_strides mask, bias;
} gpu_attention_plan;

#endif  // PLUGINS_GPU_COMMON_PLANS_H_
