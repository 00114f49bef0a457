// Stamps out the plain rows of binary ops.
#ifndef PLUGINS_CPU_PORTABLE_BINARY_ROWS_H_
#define PLUGINS_CPU_PORTABLE_BINARY_ROWS_H_

#include "plugins/cpu/common/elementwise.h"

// Defines a row that gives `expression` of each pair of elements `x` and `y`.
#define DEFINE_ROW(name, In, Out, expression)                                                \
  static void name(const void *xs, int64_t x_step, const void *ys, int64_t y_step, void *zs, \
                   int64_t count) {                                                          \
    for (int64_t i = 0; i < count; i++) {                                                    \
      const In x = ((const In *)xs)[i * x_step];                                             \
      const In y = ((const In *)ys)[i * y_step];                                             \
      ((Out *)zs)[i] = (Out)(expression);                                                    \
    }                                                                                        \
  }

// The wide rows of an op.
#define FLOATING(name) .wide = {name##_float32, name##_float64}
#define REAL(name) .wide = {name##_float32, name##_float64, name##_signed, name##_unsigned}

#endif  // PLUGINS_CPU_PORTABLE_BINARY_ROWS_H_
