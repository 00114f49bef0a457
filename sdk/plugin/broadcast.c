#include "opdock/sdk/broadcast.h"

// The size of the axis that is `from_end` places before the last; one if there is none.
static int64_t aligned_dim(od_shape shape, int64_t from_end) {
  return from_end < shape.rank ? shape.dims[shape.rank - 1 - from_end] : 1;
}

od_status od_broadcast_shapes(od_dims *dims, od_shape other, const char *what) {
  const od_shape own = od_dims_shape(dims);
  if (own.rank < 0 || other.rank < 0) return od_dims_unknown(OD_UNKNOWN_RANK, dims);
  od_dims result;
  OD_TRY(od_dims_from_shape(own.rank > other.rank ? own : other, &result));
  for (int64_t from_end = 0; from_end < own.rank && from_end < other.rank; from_end++) {
    const int64_t a = aligned_dim(own, from_end);
    const int64_t b = aligned_dim(other, from_end);
    if (a != b && a != 1 && b != 1 && a >= 0 && b >= 0) {
      return od_errorf(OD_INVALID_ARGUMENT, "%s do not broadcast: %s and %s", what,
                       od_shape_format(own).text, od_shape_format(other).text);
    }
    result.dims[result.rank - 1 - from_end] = a == 1 || (a < 0 && b != 1) ? b : a;
  }
  return od_dims_from_shape(od_dims_shape(&result), dims);
}

void od_broadcast_plan(const od_shape *shapes, int shape_count, od_shape result, od_loops *out) {
  int64_t strides[OD_DIMS_MAX_RANK][OD_LOOPS_OPERANDS];
  for (int operand = 0; operand < OD_LOOPS_OPERANDS; operand++) {
    int64_t stride = 1;
    for (int64_t from_end = 0; from_end < result.rank; from_end++) {
      const int64_t size = operand < shape_count ? aligned_dim(shapes[operand], from_end) : 1;
      strides[from_end][operand] = size == 1 ? 0 : stride;
      stride *= size;
    }
  }
  od_loops_init(out);
  for (int64_t from_end = result.rank - 1; from_end >= 0; from_end--) {
    const int64_t *step = strides[from_end];
    od_loops_append(out, aligned_dim(result, from_end), step[0], step[1], step[2]);
  }
}

od_shape od_broadcast_along_axis(int64_t size, int64_t axis, int64_t rank, od_dims *storage) {
  storage->rank = rank - axis;
  for (int64_t i = 0; i < storage->rank; i++) storage->dims[i] = i == 0 ? size : 1;
  return od_dims_shape(storage);
}

od_shape od_broadcast_select_condition(od_shape condition, int64_t rank, od_dims *storage) {
  if (condition.rank != 1) return condition;
  return od_broadcast_along_axis(condition.dims[0], 0, rank, storage);
}
