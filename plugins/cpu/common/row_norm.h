// Runs LayerNorm and RmsNorm with the loop over one row that each level supplies.
#ifndef PLUGINS_CPU_COMMON_ROW_NORM_H_
#define PLUGINS_CPU_COMMON_ROW_NORM_H_

#include "plugins/cpu/common/wide.h"

// What the rows of one call share. The vectors are in the wide type.
typedef struct row_terms {
  int64_t count;
  bool centers;  // The mean is subtracted first. Otherwise it counts as zero.
  double epsilon;
  const void *scale;  // Or null.
  const void *bias;   // Or null.
} row_terms;

typedef struct row_statistics {
  double mean;
  double inv_std_dev;
} row_statistics;

// `y` may be `x`.
typedef row_statistics (*norm_row_fn)(const row_terms *terms, const void *x, void *y);

typedef struct row_norm_op {
  norm_row_fn rows[WIDE_TYPE_COUNT];
  const half_routines *halves;
} row_norm_op;

// The fields of a kernel entry for either op. The arguments initialise the struct above.
#define ROW_NORM(...)                                                                       \
  .compute = row_norm_compute, .create = row_norm_create, .destroy = free, .in_place = "x", \
  .user_data = &(row_norm_op) {                                                             \
    __VA_ARGS__                                                                             \
  }

od_status row_norm_create(void *user_data, od_node *node, void **out_kernel);
od_status row_norm_compute(void *kernel, od_compute *call);

#endif  // PLUGINS_CPU_COMMON_ROW_NORM_H_
