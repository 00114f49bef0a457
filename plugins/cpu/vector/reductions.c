// Vectorised reductions.
#include <math.h>

#include "plugins/cpu/common/reduce.h"
#include "plugins/cpu/vector/chain_ops.h"

// A shorter run is quicker element by element than with a fold across the lanes.
enum { SHORTEST_VECTOR_RUN = 8 };

// Memory gives one thread more when it reads several distant places at once.
enum { STREAMS = 4, SHORTEST_STREAM = 16 * LANES, STREAM_AHEAD_BYTES = 1024 };

// Folds STREAMS runs of `count` elements, `distance` apart, into a vector each.
SIMD_INLINE void fold_streams(const real *x, int64_t distance, int64_t count, vec_combiner combine,
                              real identity, vec *totals) {
  enum { BLOCK = 64 * LANES };  // Each is added to the total as one term, for accuracy.
  UNROLLED for (int s = 0; s < STREAMS; s++) totals[s] = vec_splat(identity);
  int64_t i = 0;
  while (i + 2 * LANES <= count) {
    vec even[STREAMS], odd[STREAMS];
    UNROLLED for (int s = 0; s < STREAMS; s++) even[s] = odd[s] = vec_splat(identity);
    for (const int64_t end = min_int(count, i + BLOCK); i + 2 * LANES <= end; i += 2 * LANES) {
      UNROLLED for (int s = 0; s < STREAMS; s++) {
        UNROLLED for (int line = 0; line < 2 * VECTOR_BYTES; line += CACHE_LINE)
            prefetch_at(x + s * distance + i, STREAM_AHEAD_BYTES + line);
        even[s] = combine(even[s], vec_load(x + s * distance + i));
        odd[s] = combine(odd[s], vec_load(x + s * distance + i + LANES));
      }
    }
    UNROLLED for (int s = 0; s < STREAMS; s++) totals[s] =
        combine(totals[s], combine(even[s], odd[s]));
  }
  for (; i < count; i += LANES) {
    UNROLLED for (int s = 0; s < STREAMS; s++) {
      const vec rest = vec_load_up_to(x + s * distance + i, count - i);
      totals[s] = combine(totals[s], vec_fill_from(rest, count - i, identity));
    }
  }
}

// For contiguous runs. Returns how many of them it has done, which are the first.
SIMD_INLINE int64_t fold_long_runs(vec_combiner combine, real identity, real *totals, const real *x,
                                   int64_t width, int64_t width_stride, int64_t count) {
  const bool takes_several = width >= STREAMS;
  const int64_t part = (takes_several ? width : count) / STREAMS;
  const int64_t length = takes_several ? count : part;
  if (length < SHORTEST_STREAM) return 0;
  for (int64_t j = 0; j < (takes_several ? part : width); j++) {
    const real *run = x + j * width_stride;
    vec streams[STREAMS];
    fold_streams(run, takes_several ? part * width_stride : part, length, combine, identity,
                 streams);
    for (int s = 0; s < STREAMS; s++) {
      real *total = &totals[takes_several ? j + s * part : j];
      *total = combine(vec_splat(*total), vec_splat(vec_fold(streams[s], combine)))[0];
    }
    for (int64_t i = STREAMS * part; !takes_several && i < count; i++) {
      totals[j] = combine(vec_splat(totals[j]), vec_splat(run[i]))[0];
    }
  }
  return takes_several ? STREAMS * part : width;
}

SIMD_INLINE void fold_columns(int64_t j, int64_t count, vec_combiner combine, real *totals,
                              const real *x, int64_t rows, int64_t stride) {
  vec total = vec_load_up_to(totals + j, count);
  _Pragma("GCC unroll 4") for (int64_t i = 0; i < rows; i++) total =
      combine(total, vec_load_up_to(x + i * stride + j, count));
  vec_store_up_to(totals + j, total, count);
}

SIMD_INLINE void fold(vec_combiner combine, real identity, real *totals, const real *x,
                      int64_t width, int64_t width_stride, int64_t count, int64_t stride) {
  if (width_stride != 1) {
    for (int64_t j = fold_long_runs(combine, identity, totals, x, width, width_stride, count);
         j < width; j++) {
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
  const int64_t part = width > 2 * LANES ? count / STREAMS : 0;
  for (int64_t i = 0; i < part; i++) {
    FOR_EACH_VECTOR(width, fold_columns, combine, totals, x + i * stride, STREAMS, part * stride);
  }
  if (STREAMS * part < count)
    FOR_EACH_VECTOR(width, fold_columns, combine, totals, x + STREAMS * part * stride,
                    count - STREAMS * part, stride);
}

#define DEFINE_FOLD(name, combine, identity)                                         \
  static void name(void *totals, const void *x, int64_t width, int64_t width_stride, \
                   int64_t count, int64_t stride) {                                  \
    fold(combine, identity, totals, x, width, width_stride, count, stride);          \
  }

DEFINE_FOLD(sum, vec_add, 0)
CHAINED_KERNEL("Sum", REDUCE(CONSTANT_ZERO, {[REAL_WIDE_TYPE] = sum}, false, HALVES));
CHAINED_KERNEL("Mean", REDUCE(CONSTANT_ZERO, {[REAL_WIDE_TYPE] = sum}, true, HALVES));

DEFINE_FOLD(product, vec_multiply, 1)
VECTOR_KERNEL("Prod", T_WIDENED, REDUCE(CONSTANT_ONE, {[REAL_WIDE_TYPE] = product}, false, HALVES));

DEFINE_FOLD(largest, vec_maximum, -INFINITY)
CHAINED_KERNEL("Max", REDUCE(CONSTANT_LOWEST, {[REAL_WIDE_TYPE] = largest}, false, HALVES));

DEFINE_FOLD(smallest, vec_minimum, INFINITY)
VECTOR_KERNEL("Min", T_WIDENED,
              REDUCE(CONSTANT_HIGHEST, {[REAL_WIDE_TYPE] = smallest}, false, HALVES));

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
