// Runs MaxPool and AvgPool over the loop that each level supplies for one output pixel.
#ifndef PLUGINS_CPU_COMMON_POOL_H_
#define PLUGINS_CPU_COMMON_POOL_H_

#include "plugins/cpu/common/images.h"

// The part of a window that is inside the image. Its pixels have `channels` elements each.
typedef struct pool_area {
  const void *first;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t channels;
  wide_value lowest;  // Where a maximum starts.
} pool_area;

typedef void (*pool_pixel_fn)(const pool_area *area, void *pixel);

typedef struct pool_op {
  od_window_kind kind;
  pool_pixel_fn pixel[WIDE_TYPE_COUNT];
  transpose_fn transpose;  // May be null.
  const half_routines *halves;
} pool_op;

// The fields of a kernel entry. The arguments initialise the struct above.
#define POOL(...)                                                                            \
  .compute = pool_compute, .create = pool_create, .destroy = free, .user_data = &(pool_op) { \
    __VA_ARGS__                                                                              \
  }

od_status pool_create(void *user_data, od_node *node, void **out_kernel);
od_status pool_compute(void *kernel, od_compute *call);

#endif  // PLUGINS_CPU_COMMON_POOL_H_
