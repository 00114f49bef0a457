// Vectorised Softmax and batch normalisation. float32 only.
#include "plugins/cpu/common/normalize.h"
#include "plugins/cpu/vector/chain_ops.h"
#include "plugins/cpu/vector/functions.h"
#include "plugins/cpu/vector/shared_routines.h"

enum { SUM_BLOCK = 512 };  // Sums this long are added to the total as one term, for accuracy.

SIMD_INLINE void exponentiate(int64_t i, int64_t count, const float *x, float *y, float largest,
                              bool takes_log, vec *sum) {
  const vec shifted = vec_fill_from(vec_load_up_to(x + i, count) - largest, count, -INFINITY);
  const vec power = exp_of_nonpositive(shifted);
  vec_store_up_to(y + i, takes_log ? shifted : power, count);
  *sum += power;
}

SIMD_INLINE void rescale(int64_t i, int64_t count, float *y, vec factor, vec addend) {
  vec_store_up_to(y + i, vec_fma(vec_load_up_to(y + i, count), factor, addend), count);
}

// Subtracting the largest element keeps exp from overflowing. A NaN spreads through the sum.
softmax_sums LEVEL_SYMBOL(softmax_row)(const void *input, void *output, int64_t count,
                                       bool takes_log) {
  const float *x = input;
  float *y = output;
  const float largest = fold_run(x, count, vec_max, -INFINITY);
  double total = 0;
  for (int64_t first = 0; first < count; first += SUM_BLOCK) {
    const int64_t length = min_int(SUM_BLOCK, count - first);
    vec sum = vec_splat(0);
    FOR_EACH_VECTOR(length, exponentiate, x + first, y + first, largest, takes_log, &sum);
    total += vec_fold(sum, vec_add);
  }
  const vec factor = vec_splat(takes_log ? 1 : (float)(1 / total));
  const vec addend = vec_splat(takes_log ? (float)-log(total) : 0);
  FOR_EACH_VECTOR(count, rescale, y, factor, addend);
  return (softmax_sums){largest, total};
}

VECTOR_KERNEL("Softmax", T_WIDENED, SOFTMAX({LEVEL_SYMBOL(softmax_row)}, false, HALVES));
VECTOR_KERNEL("LogSoftmax", T_WIDENED, SOFTMAX({LEVEL_SYMBOL(softmax_row)}, true, HALVES));

static void plain_softmax_row(const float *x, float *y, int64_t count) {
  LEVEL_SYMBOL(softmax_row)(x, y, count, false);
}

const chain_op LEVEL_SYMBOL(normalization_ops)[] = {{"Softmax", .map_row = plain_softmax_row}, {0}};

SIMD_INLINE void normalize(int64_t i, int64_t count, const float *x, channel_terms terms,
                           bool spans_channels, float *y) {
  const vec mean = spans_channels ? vec_load_up_to(terms.mean + i, count) : vec_splat(*terms.mean);
  const vec factor =
      spans_channels ? vec_load_up_to(terms.factor + i, count) : vec_splat(*terms.factor);
  const vec offset =
      spans_channels ? vec_load_up_to(terms.offset + i, count) : vec_splat(*terms.offset);
  vec_store_up_to(y + i, (vec_load_up_to(x + i, count) - mean) * factor + offset, count);
}

static void batch_norm_row(const float *x, channel_terms terms, int64_t step, float *y,
                           int64_t count) {
  if (step) {
    FOR_EACH_VECTOR(count, normalize, x, terms, true, y);
  } else {
    FOR_EACH_VECTOR(count, normalize, x, terms, false, y);
  }
}

VECTOR_KERNEL("FusedBatchNorm", "", BATCH_NORM(batch_norm_row, HALVES));
VECTOR_KERNEL("FusedBatchNormV3", "", BATCH_NORM(batch_norm_row, HALVES));
