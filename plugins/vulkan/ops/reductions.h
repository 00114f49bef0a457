// Reductions, for the kernels that need statistics of their input.
#ifndef PLUGINS_VULKAN_OPS_REDUCTIONS_H_
#define PLUGINS_VULKAN_OPS_REDUCTIONS_H_

#include "opdock/sdk/reduction.h"
#include "plugins/vulkan/ops/launch.h"

typedef struct reduction_step {
  uint32_t operation;
  uint32_t terms;  // One of the OF_ constants.
  const od_tensor *source;
  od_axis_set axes;
  const od_tensor *centers;  // For deviations: one for each element of the result.
  const od_tensor *result;
} reduction_step;

od_status run_reduction(vulkan_kernel *kernel, od_compute *call, const reduction_step *step);

// How many invocations should share a line of `length` elements that lie `inner` apart.
uint32_t lanes_for(int64_t length, int64_t inner);

#endif  // PLUGINS_VULKAN_OPS_REDUCTIONS_H_
