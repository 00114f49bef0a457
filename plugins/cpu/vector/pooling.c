// Vectorised MaxPool and AvgPool, across the channels. float32 only.
#include "plugins/cpu/common/pool.h"
#include "plugins/cpu/vector/shared_routines.h"
#include "plugins/cpu/vector/transpose_matrix.h"

SIMD_INLINE void pool_channels(int64_t channel, int64_t count, const pool_area *area, bool averages,
                               float *pixel) {
  const vec initial = vec_splat(averages ? 0 : area->lowest.float32);
  vec total = initial;
  for (int64_t i = 0; i < area->rows; i++) {
    const float *row = (const float *)area->first + i * area->row_stride + channel;
    vec row_total = initial;  // Short chains are faster, and their sums more accurate.
    for (int64_t j = 0; j < area->columns; j++) {
      const vec x = vec_load_up_to(row + j * area->channels, count);
      row_total = averages ? row_total + x : vec_max(x, row_total);
    }
    total = averages ? total + row_total : vec_max(row_total, total);
  }
  vec_store_up_to(pixel + channel, averages ? total / (float)(area->rows * area->columns) : total,
                  count);
}

static void max_pixel(const pool_area *area, void *pixel) {
  const pool_area own = *area;  // A store through `pixel` cannot change this copy.
  FOR_EACH_VECTOR(own.channels, pool_channels, &own, false, pixel);
}

static void average_pixel(const pool_area *area, void *pixel) {
  const pool_area own = *area;
  FOR_EACH_VECTOR(own.channels, pool_channels, &own, true, pixel);
}

VECTOR_KERNEL("MaxPool", T_WIDENED,
              POOL(OD_WINDOW_MAX_POOL, {max_pixel}, transpose_matrix, HALVES));
VECTOR_KERNEL("AvgPool", T_WIDENED,
              POOL(OD_WINDOW_AVG_POOL, {average_pixel}, transpose_matrix, HALVES));
