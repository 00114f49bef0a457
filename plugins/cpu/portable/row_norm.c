// Plain kernels for LayerNorm and RmsNorm. They work in double precision.
#include "plugins/cpu/common/row_norm.h"

#include <math.h>

enum { SUM_BLOCK = 256 };  // Sums this long are added to the total as one term, for accuracy.

#define DEFINE_NORM_ROW(name, Element)                                                           \
  /* The mean of x - center, or of its square. */                                                \
  static double name##_moment(const Element *x, int64_t count, double center, bool squares) {    \
    double total = 0;                                                                            \
    for (int64_t first = 0; first < count; first += SUM_BLOCK) {                                 \
      double sum = 0;                                                                            \
      for (int64_t i = first; i < min_int(first + SUM_BLOCK, count); i++)                        \
        sum += (x[i] - center) * (squares ? x[i] - center : 1);                                  \
      total += sum;                                                                              \
    }                                                                                            \
    return total / (double)count;                                                                \
  }                                                                                              \
  static row_statistics name(const row_terms *terms, const void *input, void *output) {          \
    const Element *x = input, *scale = terms->scale, *bias = terms->bias;                        \
    const double mean = terms->centers ? name##_moment(x, terms->count, 0, false) : 0;           \
    const double factor = 1 / sqrt(name##_moment(x, terms->count, mean, true) + terms->epsilon); \
    for (int64_t i = 0; i < terms->count; i++) {                                                 \
      const double scaled = (x[i] - mean) * factor * (scale ? scale[i] : 1);                     \
      ((Element *)output)[i] = (Element)(bias ? scaled + bias[i] : scaled);                      \
    }                                                                                            \
    return (row_statistics){mean, factor};                                                       \
  }

DEFINE_NORM_ROW(norm_float32, float)
DEFINE_NORM_ROW(norm_float64, double)
PORTABLE_KERNEL("std.LayerNorm", "T: floating", ROW_NORM({norm_float32, norm_float64}, NULL));
PORTABLE_KERNEL("std.RmsNorm", "T: floating", ROW_NORM({norm_float32, norm_float64}, NULL));
