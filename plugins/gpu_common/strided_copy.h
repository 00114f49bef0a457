// Turns od_device_def's `copy_strided` into pieces that each fit one launch of a copy kernel.
#ifndef PLUGINS_GPU_COMMON_STRIDED_COPY_H_
#define PLUGINS_GPU_COMMON_STRIDED_COPY_H_

#include "opdock/device.h"
#include "opdock/sdk/copy.h"

// What one launch can do.
typedef struct gpu_copy_limits {
  uint32_t unit_bytes;  // The most that a thread moves at once. A power of two.
  int64_t rank;
  uint64_t span_bytes;  // At least `unit_bytes`.
} gpu_copy_limits;

// A copy of units, whatever the dtype. Both spans start at a multiple of the unit.
typedef struct gpu_copy_piece {
  od_span target;
  od_span source;
  uint32_t unit_bytes;  // A power of two.
  od_loops loops;       // In units, over OD_COPY_SOURCE and OD_COPY_TARGET.
} gpu_copy_piece;

typedef od_status (*gpu_copy_fn)(void *user_data, const gpu_copy_piece *piece);

// Calls `launch` for each piece. The unit is the widest that the strides and the spans' offsets
// allow, so it may be several elements, or part of one.
od_status gpu_copy_strided(const od_strided_copy *copy, gpu_copy_limits limits, gpu_copy_fn launch,
                           void *user_data);

#endif  // PLUGINS_GPU_COMMON_STRIDED_COPY_H_
