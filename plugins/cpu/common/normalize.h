// Runs Softmax and batch normalisation with the loops over one row that each level supplies.
#ifndef PLUGINS_CPU_COMMON_NORMALIZE_H_
#define PLUGINS_CPU_COMMON_NORMALIZE_H_

#include "plugins/cpu/common/wide.h"

// A row's largest element, and the sum of exp(x - largest).
typedef struct softmax_sums {
  double largest, total;
} softmax_sums;

// One whole row along the last axis, which is not empty; `y` may be `x`.
typedef softmax_sums (*softmax_row_fn)(const void *x, void *y, int64_t count, bool takes_log);

softmax_sums plain_softmax_float32(const void *input, void *output, int64_t count, bool takes_log);
softmax_sums plain_softmax_float64(const void *input, void *output, int64_t count, bool takes_log);

typedef struct softmax_op {
  softmax_row_fn rows[WIDE_TYPE_COUNT];
  bool takes_log;
  const half_routines *halves;
} softmax_op;

// Indexed by channel. The mean is kept apart from the offset, to avoid cancellation.
typedef struct channel_terms {
  const float *mean;
  const float *factor;
  const float *offset;
} channel_terms;

// y[i] = (x[i] - mean[c]) * factor[c] + offset[c], where c = i * step and the step is zero or one.
// Each operation rounds, so that every level and a fused epilogue give the same bits.
typedef void (*batch_norm_row_fn)(const float *x, channel_terms terms, int64_t step, float *y,
                                  int64_t count);

typedef struct batch_norm_op {
  batch_norm_row_fn row;
  const half_routines *halves;
} batch_norm_op;

// The fields of a kernel entry. The arguments initialise the struct above.
#define SOFTMAX(...) \
  .compute = softmax_compute, .in_place = "logits", .user_data = &(softmax_op) { __VA_ARGS__ }
#define BATCH_NORM(...)                                                                         \
  .compute = batch_norm_compute, .create = batch_norm_create, .destroy = free, .in_place = "x", \
  .user_data = &(batch_norm_op) {                                                               \
    __VA_ARGS__                                                                                 \
  }

od_status softmax_compute(void *kernel, od_compute *call);
od_status batch_norm_create(void *user_data, od_node *node, void **out_kernel);
od_status batch_norm_compute(void *kernel, od_compute *call);

#endif  // PLUGINS_CPU_COMMON_NORMALIZE_H_
