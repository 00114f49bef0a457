// Launches the elementwise functions of kernels/map.cuh.
#ifndef PLUGINS_CUDA_OPS_MAP_H_
#define PLUGINS_CUDA_OPS_MAP_H_

#include "plugins/cuda/ops/launch.h"

typedef struct map_function {
  gpu_function function;
  uint32_t fault;  // What it may raise, or zero.
  float alpha;
} map_function;

// Writes the call's first output from `count` inputs, each broadcast as if it had its entry of
// `shapes`. A fourth input has the shape of the third, and no entry.
od_status map_launch(const map_function *map, od_compute *call, int count,
                     const od_tensor *const *inputs, const od_shape *shapes);

#endif  // PLUGINS_CUDA_OPS_MAP_H_
