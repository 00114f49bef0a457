// The arguments of Cumsum.
#ifndef PLUGINS_GPU_COMMON_SCAN_H_
#define PLUGINS_GPU_COMMON_SCAN_H_

#include "opdock/sdk/dims.h"
#include "plugins/gpu_common/plans.h"

// The plan without its sizes.
static inline gpu_scan_plan gpu_scan_read(od_node *node) {
  return (gpu_scan_plan){.is_exclusive = od_node_bool(node, "exclusive"),
                         .is_reversed = od_node_bool(node, "reverse")};
}

// Fills in the sizes.
static inline od_status gpu_plan_scan(const od_compute *call, gpu_scan_plan *plan) {
  const od_tensor *x = call->inputs[0];
  int64_t axis;
  OD_TRY(od_axis_resolve(od_tensor_int(call->inputs[1], 0), x->rank, "axis", &axis));
  plan->lines = (uint32_t)(x->count / x->dims[axis]);
  plan->length = (uint32_t)x->dims[axis];
  plan->inner = (uint32_t)od_shape_product(od_tensor_shape(x), axis + 1, x->rank);
  return OD_OK;
}

#endif  // PLUGINS_GPU_COMMON_SCAN_H_
