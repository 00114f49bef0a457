#include "opdock/sdk/copy.h"

void od_copy_plan_init(od_copy_plan *plan, int64_t source_first, int64_t target_first) {
  plan->source_first = source_first;
  plan->target_first = target_first;
  od_loops_init(&plan->loops);
}

void od_copy_plan_append(od_copy_plan *plan, int64_t size, int64_t source_stride,
                         int64_t target_stride) {
  od_loops_append(&plan->loops, size, source_stride, target_stride, 0);
}

static void exchange(int64_t *a, int64_t *b) {
  const int64_t kept = *a;
  *a = *b;
  *b = kept;
}

void od_copy_plan_invert(od_copy_plan *plan) {
  exchange(&plan->source_first, &plan->target_first);
  for (int64_t axis = 0; axis < plan->loops.rank; axis++) {
    int64_t *strides = plan->loops.strides[axis];
    exchange(&strides[OD_COPY_SOURCE], &strides[OD_COPY_TARGET]);
  }
}

enum {
  // A contiguous run up to this long is moved as one item, so that rows stay long.
  SHORT_RUN_BYTES = 256,
  // The most that a fill copies at once, so that it reads from the nearest cache.
  FILL_PATTERN_BYTES = 8192,
  TASK_BYTES = 1 << 18
};

// Each position of `loops` moves one item.
typedef struct host_copy {
  const od_loops *loops;
  int64_t element_size;
  int64_t item_size;
  char *target;
  const char *source;
} host_copy;

static void fill_row(char *target, const char *item, int64_t count, int64_t size) {
  memcpy(target, item, (size_t)size);
  int64_t pattern = size;
  for (int64_t done = size, left = (count - 1) * size; left > 0;) {
    const int64_t bytes = left < pattern ? left : pattern;
    memcpy(target + done, target, (size_t)bytes);
    done += bytes;
    left -= bytes;
    if (pattern < FILL_PATTERN_BYTES) pattern = done;
  }
}

// Inlined so that a constant size makes memcpy a plain move.
__attribute__((always_inline)) static inline void move_items(char *target, int64_t target_step,
                                                             const char *source,
                                                             int64_t source_step, int64_t count,
                                                             int64_t size) {
  for (int64_t i = 0; i < count; i++) {
    memcpy(target + i * target_step, source + i * source_step, (size_t)size);
  }
}

// Steps are in bytes.
static void copy_row(char *target, int64_t target_step, const char *source, int64_t source_step,
                     int64_t count, int64_t size) {
  if (target_step == size && source_step == size) {
    memcpy(target, source, (size_t)(count * size));
  } else if (target_step == size && source_step == 0 && count > 32) {
    fill_row(target, source, count, size);
  } else if (size == 1) {
    move_items(target, target_step, source, source_step, count, 1);
  } else if (size == 2) {
    move_items(target, target_step, source, source_step, count, 2);
  } else if (size == 4) {
    move_items(target, target_step, source, source_step, count, 4);
  } else if (size == 8) {
    move_items(target, target_step, source, source_step, count, 8);
  } else if (size == 12) {
    move_items(target, target_step, source, source_step, count, 12);
  } else if (size == 16) {
    move_items(target, target_step, source, source_step, count, 16);
  } else {
    move_items(target, target_step, source, source_step, count, size);
  }
}

static void copy_items(void *user_data, int64_t begin, int64_t end, int64_t worker, void *scratch) {
  (void)worker, (void)scratch;
  const host_copy *copy = user_data;
  const int64_t size = copy->element_size;
  const int64_t source_step = od_loops_inner_stride(copy->loops, OD_COPY_SOURCE) * size;
  const int64_t target_step = od_loops_inner_stride(copy->loops, OD_COPY_TARGET) * size;
  od_cursor cursor;
  od_cursor_seek(&cursor, copy->loops, begin);
  while (begin < end) {
    const int64_t count = od_cursor_run(&cursor, copy->loops, end - begin);
    copy_row(copy->target + cursor.offsets[OD_COPY_TARGET] * size, target_step,
             copy->source + cursor.offsets[OD_COPY_SOURCE] * size, source_step, count,
             copy->item_size);
    od_cursor_advance(&cursor, copy->loops, count);
    begin += count;
  }
}

od_status od_copy_on_host(od_compute *call, const od_copy_plan *plan, uint64_t element_size,
                          void *target, const void *source) {
  static const char zeros[2 * sizeof(double)] = {0};
  if (plan->loops.count == 0) return OD_OK;
  if (element_size == 0 || element_size > sizeof zeros) {
    return od_errorf(OD_INVALID_ARGUMENT, "cannot copy elements of %llu bytes",
                     (unsigned long long)element_size);
  }
  const od_loops *loops = &plan->loops;
  const int64_t size = (int64_t)element_size, run = od_loops_inner_size(loops);
  host_copy copy = {loops, size, size, (char *)target + plan->target_first * size,
                    source ? (const char *)source + plan->source_first * size : zeros};
  od_loops outer_loops;
  if (loops->rank > 1 && run * size <= SHORT_RUN_BYTES &&
      od_loops_inner_stride(loops, OD_COPY_SOURCE) == 1 &&
      od_loops_inner_stride(loops, OD_COPY_TARGET) == 1) {
    outer_loops = *loops;
    outer_loops.rank--;
    outer_loops.count /= run;
    copy.loops = &outer_loops;
    copy.item_size *= run;
  }
  return od_compute_parallel_for(call, copy.loops->count, TASK_BYTES / copy.item_size, 0,
                                 copy_items, &copy);
}

od_status od_fill_on_host(od_compute *call, od_tensor *target, const void *value) {
  od_copy_plan plan;
  od_copy_plan_init(&plan, 0, 0);
  od_copy_plan_append(&plan, target->count, 0, 1);
  return od_copy_on_host(call, &plan, od_dtype_size(target->dtype), target->data, value);
}
