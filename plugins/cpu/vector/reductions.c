// Vectorised reductions.
#include <math.h>

#include "plugins/cpu/common/reduce.h"
#include "plugins/cpu/vector/chain_ops.h"

// Wide rows are read this many at a time, each a stream that the prefetcher can follow.
enum { STREAMED_ROWS = 8 };

// A shorter run is quicker element by element than with a fold across the lanes.
enum { SHORTEST_VECTOR_RUN = 8 };

SIMD_INLINE void fold_columns(int64_t j, int64_t count, vec_combiner combine, real *totals,
                              const real *x, int64_t rows, int64_t stride) {
  vec total = vec_load_up_to(totals + j, count);
  for (int64_t i = 0; i < rows; i++)
    total = combine(total, vec_load_up_to(x + i * stride + j, count));
  vec_store_up_to(totals + j, total, count);
}

SIMD_INLINE void fold(vec_combiner combine, real identity, real *totals, const real *x,
                      int64_t width, int64_t width_stride, int64_t count, int64_t stride) {
  if (width_stride != 1) {
    for (int64_t j = 0; j < width; j++) {
      const real *run = x + j * width_stride;
      vec total = vec_splat(totals[j]);
      if (count < SHORTEST_VECTOR_RUN) {
        for (int64_t i = 0; i < count; i++) total = combine(total, vec_splat(run[i]));
      } else {
        total = combine(total, vec_splat(fold_run(run, count, combine, identity)));
      }
      totals[j] = total[0];
    }
    return;
  }
  const int64_t group = width > 2 * LANES ? STREAMED_ROWS : count;
  for (int64_t i = 0; i < count; i += group) {
    const int64_t rows = min_int(group, count - i);
    FOR_EACH_VECTOR(width, fold_columns, combine, totals, x + i * stride, rows, stride);
  }
}

#define DEFINE_FOLD(name, combine, identity)                                         \
  static void name(void *totals, const void *x, int64_t width, int64_t width_stride, \
                   int64_t count, int64_t stride) {                                  \
    fold(combine, identity, totals, x, width, width_stride, count, stride);          \
  }

DEFINE_FOLD(sum, vec_add, 0)
CHAINED_KERNEL("Sum", REDUCE(CONSTANT_ZERO, {[REAL_WIDE_TYPE] = sum}, false));
CHAINED_KERNEL("Mean", REDUCE(CONSTANT_ZERO, {[REAL_WIDE_TYPE] = sum}, true));

DEFINE_FOLD(product, vec_multiply, 1)
VECTOR_KERNEL("Prod", T_REAL, REDUCE(CONSTANT_ONE, {[REAL_WIDE_TYPE] = product}, false));

DEFINE_FOLD(largest, vec_maximum, -INFINITY)
CHAINED_KERNEL("Max", REDUCE(CONSTANT_LOWEST, {[REAL_WIDE_TYPE] = largest}, false));

DEFINE_FOLD(smallest, vec_minimum, INFINITY)
VECTOR_KERNEL("Min", T_REAL, REDUCE(CONSTANT_HIGHEST, {[REAL_WIDE_TYPE] = smallest}, false));

#ifndef SIMD_FLOAT64
static float row_sum(const float *row, int64_t count) {
  enum { SUM_BLOCK = 2048 };  // Sums this long are added to the total as one term, for accuracy.
  double total = 0;
  for (int64_t i = 0; i < count; i += SUM_BLOCK)
    total += fold_run(row + i, min_int(SUM_BLOCK, count - i), vec_add, 0);
  return (float)total;
}

static float row_mean(const float *row, int64_t count) {
  return row_sum(row, count) / (float)count;
}

static float row_largest(const float *row, int64_t count) {
  return fold_run(row, count, vec_maximum, -INFINITY);
}

const chain_op LEVEL_SYMBOL(reduction_ops)[] = {
    {"Sum", .reduce = row_sum}, {"Mean", .reduce = row_mean}, {"Max", .reduce = row_largest}, {0}};
#endif
