#include "opdock/sdk/reduction.h"

#include <inttypes.h>

od_status od_reduction_axes(const od_tensor *axes, int64_t rank, od_axis_set *out) {
  *out = 0;
  for (int64_t i = 0; i < axes->count; i++) {
    int64_t axis;
    OD_TRY(od_axis_resolve(od_tensor_int(axes, i), rank, "an axis to reduce", &axis));
    if (*out >> axis & 1) {
      return od_errorf(OD_INVALID_ARGUMENT, "axis %" PRId64 " is to be reduced twice", axis);
    }
    *out |= (od_axis_set)1 << axis;
  }
  return OD_OK;
}

od_status od_reduction_shape(od_shape input, od_axis_set axes, bool keep_dims, od_dims *out) {
  out->rank = 0;
  for (int64_t axis = 0; axis < input.rank; axis++) {
    const bool is_reduced = axes >> axis & 1;
    if (keep_dims || !is_reduced) OD_TRY(od_dims_append(out, is_reduced ? 1 : input.dims[axis]));
  }
  return OD_OK;
}

void od_reduction_plan(od_shape input, od_axis_set axes, od_reduction *out) {
  int64_t strides[OD_DIMS_MAX_RANK];
  od_dense_strides(input, strides);
  od_loops_init(&out->kept);
  od_loops_init(&out->reduced);
  for (int64_t axis = 0; axis < input.rank; axis++) {
    od_loops *loops = axes >> axis & 1 ? &out->reduced : &out->kept;
    od_loops_append(loops, input.dims[axis], strides[axis], 0, 0);
  }
}
