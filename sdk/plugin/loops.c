#include "opdock/sdk/loops.h"

void od_loops_init(od_loops *loops) {
  loops->rank = 1;
  loops->count = 1;
  loops->dims[0] = 1;
  memset(loops->strides[0], 0, sizeof loops->strides[0]);
}

void od_loops_append(od_loops *loops, int64_t size, int64_t stride0, int64_t stride1,
                     int64_t stride2) {
  if (size == 1) return;
  int64_t axis = loops->rank - 1;
  const int64_t *outer = loops->strides[axis];
  const bool continues =
      outer[0] == size * stride0 && outer[1] == size * stride1 && outer[2] == size * stride2;
  if (continues || loops->dims[axis] == 1) {
    loops->dims[axis] *= size;
  } else {
    axis = loops->rank++;
    loops->dims[axis] = size;
  }
  loops->strides[axis][0] = stride0;
  loops->strides[axis][1] = stride1;
  loops->strides[axis][2] = stride2;
  loops->count *= size;
}

void od_dense_strides(od_shape shape, int64_t *out) {
  int64_t stride = 1;
  for (int64_t axis = shape.rank - 1; axis >= 0; axis--) {
    out[axis] = stride;
    stride *= shape.dims[axis];
  }
}

void od_cursor_seek(od_cursor *cursor, const od_loops *loops, int64_t position) {
  memset(cursor->offsets, 0, sizeof cursor->offsets);
  for (int64_t axis = loops->rank - 1; axis >= 0; axis--) {
    const int64_t size = loops->dims[axis];
    const int64_t outer = position == 0 || position < size ? 0 : position / size;
    const int64_t index = position - outer * size;
    cursor->index[axis] = index;
    for (int operand = 0; operand < OD_LOOPS_OPERANDS; operand++) {
      cursor->offsets[operand] += index * loops->strides[axis][operand];
    }
    position = outer;
  }
}
