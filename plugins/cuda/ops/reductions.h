// Launches the functions of kernels/reductions.cu.
#ifndef PLUGINS_CUDA_OPS_REDUCTIONS_H_
#define PLUGINS_CUDA_OPS_REDUCTIONS_H_

#include "opdock/sdk/reduction.h"
#include "plugins/cuda/ops/launch.h"

typedef struct reducer {
  gpu_function reduce;
  gpu_function join;
} reducer;

// For a Create_fn: the reduction of this name, for the dtype of the node's first input.
od_status reducer_load(od_node *node, const char *name, reducer *out);

// Reduces the call's first input into `output`. `centers` is for "Variance", and otherwise null.
od_status reducer_launch(const reducer *self, od_compute *call, od_axis_set axes,
                         const od_tensor *centers, od_tensor *output);

#endif  // PLUGINS_CUDA_OPS_REDUCTIONS_H_
