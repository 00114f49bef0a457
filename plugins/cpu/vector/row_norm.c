// Vectorised LayerNorm and RmsNorm.
#include "plugins/cpu/common/row_norm.h"

#include <math.h>

#include "plugins/cpu/vector/shared_routines.h"

enum {
  SUM_BLOCK = 32 * LANES
};  // Sums this long are added to the total as one term, for accuracy.

// The means of x - center and of its square.
typedef struct moments {
  double first, second;
} moments;

SIMD_INLINE void add_deviations(int64_t i, int64_t count, const real *x, real center, vec *sum,
                                vec *squares) {
  const vec deviation = vec_fill_from(vec_load_up_to(x + i, count) - center, count, 0);
  *sum += deviation;
  *squares = vec_fma(deviation, deviation, *squares);
}

static moments moments_about(const real *x, int64_t count, real center) {
  moments total = {0, 0};
  for (int64_t first = 0; first < count; first += SUM_BLOCK) {
    const int64_t length = min_int(SUM_BLOCK, count - first);
    vec sum = vec_splat(0), squares = sum;
    FOR_EACH_VECTOR(length, add_deviations, x + first, center, &sum, &squares);
    total.first += vec_fold(sum, vec_add);
    total.second += vec_fold(squares, vec_add);
  }
  const double share = 1 / (double)count;
  return (moments){total.first * share, total.second * share};
}

SIMD_INLINE void normalize(int64_t i, int64_t count, const real *x, real center, real correction,
                           real factor, const real *scale, const real *bias, real *y) {
  vec result = (vec_load_up_to(x + i, count) - center - correction) * factor;
  if (scale) result *= vec_load_up_to(scale + i, count);
  if (bias) result += vec_load_up_to(bias + i, count);
  vec_store_up_to(y + i, result, count);
}

// The second pass also finds the rounding error of the first one's mean, so a row whose spread is
// small beside its mean stays accurate.
static row_statistics norm_row(const row_terms *terms, const void *x, void *y) {
  const int64_t count = terms->count;
  const real center = terms->centers ? fold_run(x, count, vec_add, 0) / (real)count : 0;
  const moments found = moments_about(x, count, center);
  const double correction = terms->centers && isfinite(found.first) ? found.first : 0;
  const double variance = found.second - correction * correction;
  const double factor = 1 / sqrt((variance < 0 ? 0 : variance) + terms->epsilon);
  const real *scale = terms->scale, *bias = terms->bias;
  FOR_EACH_VECTOR(count, normalize, x, center, (real)correction, (real)factor, scale, bias, y);
  return (row_statistics){center + correction, factor};
}

VECTOR_KERNEL("std.LayerNorm", T_WIDENED, ROW_NORM({[REAL_WIDE_TYPE] = norm_row}, HALVES));
VECTOR_KERNEL("std.RmsNorm", T_WIDENED, ROW_NORM({[REAL_WIDE_TYPE] = norm_row}, HALVES));
