// A contiguous tensor seen as [outer, length, inner], for kernels that walk along one axis. A lane
// is the `length` elements that share an outer and an inner position.
#ifndef PLUGINS_CPU_PORTABLE_LANES_H_
#define PLUGINS_CPU_PORTABLE_LANES_H_

#include "opdock/sdk/dims.h"

typedef struct axis_lanes {
  int64_t count;
  int64_t length;
  int64_t inner;
} axis_lanes;

// For a call whose first input is not empty, and whose second is an axis of it.
static inline axis_lanes lanes_of_call(const od_compute *call) {
  const od_shape shape = od_tensor_shape(call->inputs[0]);
  const int64_t given = od_tensor_int(call->inputs[1], 0);
  const int64_t axis = given < 0 ? given + shape.rank : given;
  return (axis_lanes){call->inputs[0]->count / shape.dims[axis], shape.dims[axis],
                      od_shape_product(shape, axis + 1, shape.rank)};
}

// The index of a lane's first element. The others follow `inner` apart.
static inline int64_t lane_start(axis_lanes lanes, int64_t lane) {
  return lane / lanes.inner * lanes.length * lanes.inner + lane % lanes.inner;
}

#endif  // PLUGINS_CPU_PORTABLE_LANES_H_
