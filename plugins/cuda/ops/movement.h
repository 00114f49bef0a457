// Launches the strided copies of kernels/movement.cu.
#ifndef PLUGINS_CUDA_OPS_MOVEMENT_H_
#define PLUGINS_CUDA_OPS_MOVEMENT_H_

#include "opdock/sdk/copy.h"
#include "plugins/cuda/ops/launch.h"

enum { UNIT_SIZES = 5 };  // Powers of two, up to PACK_BYTES.

// A function for each size of unit, from the element's upwards.
typedef struct unit_functions {
  gpu_function by_log2[UNIT_SIZES];
} unit_functions;

typedef struct copier {
  unit_functions copy;
  gpu_function transpose;
} copier;

// For a Create_fn, with the dtype of the node's output.
od_status copier_load(od_node *node, copier *out);

// An od_copy_fn, whose `user_data` is a copier.
od_status copier_launch(void *user_data, od_compute *call, const od_copy_plan *plan,
                        od_tensor *target, const od_tensor *source);

#endif  // PLUGINS_CUDA_OPS_MOVEMENT_H_
