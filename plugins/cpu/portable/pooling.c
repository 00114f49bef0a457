// Plain kernels for MaxPool and AvgPool.
#include "plugins/cpu/common/pool.h"

// Defines a loop that starts each channel's `total` at `initial`, combines it with each element `x`
// by `combined`, and writes `result`.
#define DEFINE_POOL(name, Element, Total, initial, combined, result)                         \
  static void name(const pool_area *area, void *pixel) {                                     \
    for (int64_t c = 0; c < area->channels; c++) {                                           \
      Total total = (initial);                                                               \
      for (int64_t i = 0; i < area->rows; i++) {                                             \
        for (int64_t j = 0; j < area->columns; j++) {                                        \
          const Total x =                                                                    \
              ((const Element *)area->first)[i * area->row_stride + j * area->channels + c]; \
          total = (combined);                                                                \
        }                                                                                    \
      }                                                                                      \
      ((Element *)pixel)[c] = (Element)(result);                                             \
    }                                                                                        \
  }

#define DEFINE_MAX(type, Element) \
  DEFINE_POOL(max_##type, Element, Element, area->lowest.type, x > total ? x : total, total)
#define DEFINE_AVERAGE(type, Element)                        \
  DEFINE_POOL(average_##type, Element, double, 0, total + x, \
              total / (double)(area->rows * area->columns))

DEFINE_MAX(float32, float)
DEFINE_MAX(float64, double)
DEFINE_MAX(int64, int64_t)
DEFINE_MAX(uint64, uint64_t)
PORTABLE_KERNEL("MaxPool", "T: {floating, signed, uint8, uint16}",
                POOL(OD_WINDOW_MAX_POOL, {max_float32, max_float64, max_int64, max_uint64}, NULL,
                     NULL));

DEFINE_AVERAGE(float32, float)
DEFINE_AVERAGE(float64, double)
PORTABLE_KERNEL("AvgPool", "T: floating",
                POOL(OD_WINDOW_AVG_POOL, {average_float32, average_float64}, NULL, NULL));
