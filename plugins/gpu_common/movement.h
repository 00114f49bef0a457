// Rules for the ops that pick elements by their positions, and for strided copies.
#ifndef PLUGINS_GPU_COMMON_MOVEMENT_H_
#define PLUGINS_GPU_COMMON_MOVEMENT_H_

#include "opdock/sdk/copy.h"
#include "plugins/gpu_common/plans.h"

// Gather, GatherV2 or GatherNd. The indices stay on the device, so a bad one is a deferred error.
typedef struct gpu_gather {
  bool takes_coordinates;
  int64_t batch_dims;
  uint32_t fault;  // What the kernel raises for a bad index; or zero.
} gpu_gather;

od_status gpu_gather_read(od_node *node, gpu_gather *out);
od_status gpu_plan_gather(const gpu_gather *op, const od_compute *call, gpu_gather_plan *out);

// `axis` is the attribute.
gpu_one_hot_plan gpu_plan_one_hot(int64_t axis, const od_compute *call);

gpu_band_plan gpu_plan_band(const od_compute *call);

// A copy whose target is contiguous along the innermost axis, and whose source is contiguous along
// another, is a transpose. Returns that other axis, or -1 if the copy would not gain from tiles.
int64_t gpu_transposed_axis(const od_loops *loops);

#endif  // PLUGINS_GPU_COMMON_MOVEMENT_H_
