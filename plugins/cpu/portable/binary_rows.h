// Macros that define the plain loops of binary ops.
#ifndef PLUGINS_CPU_PORTABLE_BINARY_ROWS_H_
#define PLUGINS_CPU_PORTABLE_BINARY_ROWS_H_

#include "plugins/cpu/common/elementwise.h"

// Defines a loop that gives `expression` of each pair of elements `x` and `y`.
#define DEFINE_ROW(name, In, Out, expression)                                                \
  static void name(const void *xs, int64_t x_step, const void *ys, int64_t y_step, void *zs, \
                   int64_t count) {                                                          \
    for (int64_t i = 0; i < count; i++) {                                                    \
      const In x = ((const In *)xs)[i * x_step];                                             \
      const In y = ((const In *)ys)[i * y_step];                                             \
      ((Out *)zs)[i] = (Out)(expression);                                                    \
    }                                                                                        \
  }

// The compiler vectorises a loop of this fixed length, if its results go to a local array.
enum { ROW_BLOCK = 16 };

// The same as DEFINE_ROW, for an expression that is worth vectorising.
#define DEFINE_BLOCKED_ROW(name, In, Out, expression)                                          \
  DEFINE_ROW(name##_plainly, In, Out, expression)                                              \
  static void name(const void *xs, int64_t x_step, const void *ys, int64_t y_step, void *zs,   \
                   int64_t count) {                                                            \
    const In *x_block = xs, *y_block = ys;                                                     \
    Out *z = zs;                                                                               \
    if (count >= ROW_BLOCK) {                                                                  \
      In x_copies[ROW_BLOCK], y_copies[ROW_BLOCK];                                             \
      for (int i = 0; i < ROW_BLOCK; i++) x_copies[i] = *x_block, y_copies[i] = *y_block;      \
      for (; count >= ROW_BLOCK; count -= ROW_BLOCK, z += ROW_BLOCK) {                         \
        const In *x_next = x_step ? x_block : x_copies, *y_next = y_step ? y_block : y_copies; \
        Out results[ROW_BLOCK];                                                                \
        for (int i = 0; i < ROW_BLOCK; i++) {                                                  \
          const In x = x_next[i], y = y_next[i];                                               \
          results[i] = (Out)(expression);                                                      \
        }                                                                                      \
        memcpy(z, results, sizeof results);                                                    \
        x_block += x_step * ROW_BLOCK, y_block += y_step * ROW_BLOCK;                          \
      }                                                                                        \
    }                                                                                          \
    name##_plainly(x_block, x_step, y_block, y_step, z, count);                                \
  }

// The loops of an op, one for each wide type.
#define FLOATING(name) .wide = {name##_float32, name##_float64}
#define REAL(name) .wide = {name##_float32, name##_float64, name##_signed, name##_unsigned}

#endif  // PLUGINS_CPU_PORTABLE_BINARY_ROWS_H_
