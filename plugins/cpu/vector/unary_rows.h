// Stamps out the vectorised rows of unary ops.
#ifndef PLUGINS_CPU_VECTOR_UNARY_ROWS_H_
#define PLUGINS_CPU_VECTOR_UNARY_ROWS_H_

#include "plugins/cpu/vector/chain_ops.h"

// Defines a row that gives `expression` of each vector `x`.
#define DEFINE_UNARY(name, expression)                                                           \
  SIMD_INLINE void name##_step(int64_t i, int64_t count, const real *xs, real *ys, real alpha) { \
    (void)alpha;                                                                                 \
    const vec x = vec_load_up_to(xs + i, count);                                                 \
    vec_store_up_to(ys + i, (expression), count);                                                \
  }                                                                                              \
  static void name(const void *xs, void *ys, int64_t count, float alpha) {                       \
    FOR_EACH_VECTOR(count, name##_step, xs, ys, alpha);                                          \
  }

#endif  // PLUGINS_CPU_VECTOR_UNARY_ROWS_H_
