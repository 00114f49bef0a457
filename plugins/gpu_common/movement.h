// Rules for gathers and strided copies.
#ifndef PLUGINS_GPU_COMMON_MOVEMENT_H_
#define PLUGINS_GPU_COMMON_MOVEMENT_H_

#include "opdock/sdk/copy.h"
#include "opdock/sdk/gather.h"

// Gather or GatherV2. The indices stay on the device, so a bad one is a deferred error.
typedef struct gpu_gather {
  int64_t batch_dims;
  uint32_t fault;  // What the kernel raises for a bad index.
} gpu_gather;

od_status gpu_gather_read(od_node *node, gpu_gather *out);
od_status gpu_gather_plan(const gpu_gather *op, const od_compute *call, od_gather *out);

// A copy whose target is contiguous along the innermost axis, and whose source is contiguous along
// another, is a transpose. Returns that other axis, or -1 if the copy would not gain from tiles.
int64_t gpu_transposed_axis(const od_loops *loops);

#endif  // PLUGINS_GPU_COMMON_MOVEMENT_H_
