// Strided copies, for the kernels that rearrange their input first.
#ifndef PLUGINS_VULKAN_OPS_MOVEMENT_H_
#define PLUGINS_VULKAN_OPS_MOVEMENT_H_

#include "plugins/vulkan/ops/launch.h"

// An od_copy_fn, whose `state` is the kernel.
od_status run_copy(void *state, od_compute *call, const od_copy_plan *plan, od_tensor *target,
                   const od_tensor *source);

// Writes `source` with its axes in the order of `permutation`.
od_status run_transpose(vulkan_kernel *kernel, od_compute *call, const od_tensor *source,
                        const int64_t *permutation, od_tensor *target);

#endif  // PLUGINS_VULKAN_OPS_MOVEMENT_H_
