#include "plugins/vulkan/ops/nest.h"

void nest_begin(nest_walk *walk, const od_loops *loops, int64_t max_rank, int64_t first0,
                int64_t first1) {
  const int64_t outer_rank = loops->rank - min_int(loops->rank, max_rank);
  walk->constants = (nest_constants){0};
  walk->rank = (uint32_t)(loops->rank - outer_rank);
  walk->inner_count = 1;
  walk->steps_taken = 0;
  od_loops_init(&walk->outer);
  for (int64_t axis = 0; axis < loops->rank; axis++) {
    const int64_t *strides = loops->strides[axis], size = loops->dims[axis];
    if (axis < outer_rank) {
      od_loops_append(&walk->outer, size, strides[0], strides[1], strides[2]);
    } else {
      walk->constants.axes[loops->rank - 1 - axis] = (nest_axis){
          {(uint32_t)strides[0], (uint32_t)strides[1], (uint32_t)strides[2]}, (uint32_t)size};
      walk->inner_count *= size;
    }
  }
  walk->constants.count = (uint32_t)walk->inner_count;
  od_cursor_seek(&walk->cursor, &walk->outer, 0);
  walk->cursor.offsets[0] += first0;
  walk->cursor.offsets[1] += first1;
}

bool nest_next(nest_walk *walk) {
  if (walk->steps_taken == walk->outer.count) return false;
  for (int operand = 0; operand < OD_LOOPS_OPERANDS; operand++) {
    walk->constants.firsts[operand] = (uint32_t)walk->cursor.offsets[operand];
  }
  walk->constants.first_position = (uint32_t)(walk->steps_taken++ * walk->inner_count);
  od_cursor_advance(&walk->cursor, &walk->outer, 1);
  return true;
}
