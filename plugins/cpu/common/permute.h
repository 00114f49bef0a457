// Runs Transpose, and the other copies that reorder axes.
#ifndef PLUGINS_CPU_COMMON_PERMUTE_H_
#define PLUGINS_CPU_COMMON_PERMUTE_H_

#include "opdock/sdk/copy.h"
#include "plugins/cpu/common/kernel.h"

// target[c * target_stride + r] = source[r * source_stride + c], for elements of one size.
typedef void (*transpose_fn)(const void *source, int64_t source_stride, int64_t rows,
                             int64_t columns, void *target, int64_t target_stride);

// Carries out a plan whose target is dense. If `transpose` is not null, and the innermost axis
// changes, it goes tile by tile.
od_status permute(od_compute *call, transpose_fn transpose, const od_copy_plan *plan, int64_t size,
                  void *target, const void *source);

// The fields of a kernel entry; `tile` may be null.
#define TRANSPOSE(tile) \
  .compute = transpose_compute, .host_memory = "perm", .user_data = (transpose_fn[]) { tile }

od_status transpose_compute(void *kernel, od_compute *call);

#endif  // PLUGINS_CPU_COMMON_PERMUTE_H_
