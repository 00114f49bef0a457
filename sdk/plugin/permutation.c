#include "opdock/sdk/permutation.h"

#include <inttypes.h>

#include "opdock/sdk/loops.h"

od_status od_permutation_read(const od_tensor *tensor, int64_t rank, od_dims *out) {
  if (tensor->count != rank) {
    return od_errorf(OD_INVALID_ARGUMENT,
                     "the permutation has %" PRId64 " entries, but the input has rank %" PRId64,
                     tensor->count, rank);
  }
  OD_TRY(od_dims_from_tensor(tensor, "the permutation", out));
  uint64_t seen = 0;
  for (int64_t i = 0; i < rank; i++) {
    int64_t *axis = &out->dims[i];
    OD_TRY(od_axis_resolve(*axis, rank, "an entry of the permutation", axis));
    if (seen >> *axis & 1) {
      return od_errorf(OD_INVALID_ARGUMENT, "the permutation repeats axis %" PRId64, *axis);
    }
    seen |= (uint64_t)1 << *axis;
  }
  return OD_OK;
}

void od_permutation_plan(od_shape input, const int64_t *permutation, od_copy_plan *out) {
  int64_t dims[OD_DIMS_MAX_RANK];
  int64_t source_strides[OD_DIMS_MAX_RANK];
  int64_t target_strides[OD_DIMS_MAX_RANK];
  for (int64_t i = 0; i < input.rank; i++) dims[i] = input.dims[permutation[i]];
  od_dense_strides(input, source_strides);
  od_dense_strides(od_shape_of(input.rank, dims), target_strides);
  od_copy_plan_init(out, 0, 0);
  for (int64_t i = 0; i < input.rank; i++) {
    od_copy_plan_append(out, dims[i], source_strides[permutation[i]], target_strides[i]);
  }
}
