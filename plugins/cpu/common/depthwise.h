// The direct form of a convolution in which each group has one input channel.
#ifndef PLUGINS_CPU_COMMON_DEPTHWISE_H_
#define PLUGINS_CPU_COMMON_DEPTHWISE_H_

#include "plugins/cpu/common/images.h"
#include "plugins/cpu/common/products.h"

// What the output rows of one call share.
typedef struct depthwise_plan {
  const product_routines *routines;
  const od_window *window;
  int64_t pixel_bytes;
  const void *zeros;  // The pixel that stands for padding.
  const void *filter;
  const finish *epilogue;  // Or null.
  void *output;
  int64_t scratch_bytes;  // For depthwise_row.
  double row_cost;
} depthwise_plan;

od_status depthwise_prepare(od_compute *call, const product_routines *routines,
                            const od_window *window, wide_type type, const void *filter,
                            const finish *epilogue, void *output, depthwise_plan *out);

// Writes a row, counted through the whole batch. Row y of its image, which has as many channels as
// the output, is row `y % kept_rows` of `rows`.
void depthwise_row(const depthwise_plan *plan, const char *rows, int64_t kept_rows, int64_t row,
                   void *scratch);

// Writes the staged output. The staged input must not have been padded.
od_status convolve_depthwise(od_compute *call, const product_routines *routines,
                             const od_window *window, const staged_images *staged,
                             const void *filter, const finish *epilogue);

#endif  // PLUGINS_CPU_COMMON_DEPTHWISE_H_
