// Macros that define the vectorised loops of unary ops.
#ifndef PLUGINS_CPU_VECTOR_UNARY_ROWS_H_
#define PLUGINS_CPU_VECTOR_UNARY_ROWS_H_

#include "plugins/cpu/vector/chain_ops.h"

// Defines a loop that gives `expression` of each vector `x`.
#define DEFINE_UNARY(name, expression) DEFINE_UNARY_AS(static, name, name, expression)
#define DEFINE_UNARY_AS(linkage, symbol, name, expression)                                       \
  SIMD_INLINE void name##_step(int64_t i, int64_t count, const real *xs, real *ys, real alpha) { \
    (void)alpha;                                                                                 \
    const vec x = vec_load_up_to(xs + i, count);                                                 \
    vec_store_up_to(ys + i, (expression), count);                                                \
  }                                                                                              \
  linkage void symbol(const void *xs, void *ys, int64_t count, float alpha) {                    \
    FOR_EACH_VECTOR(count, name##_step, xs, ys, alpha);                                          \
  }

// Two arguments for a table of X(op, input, expression). The first defines each op's loop and
// kernel entry, and the second lists it among the ops that a chain can have.
#define DEFINE_UNARY_OP(op, input, expression) \
  DEFINE_UNARY(op##_row, expression)           \
  CHAINED_KERNEL(#op, UNARY(input, .direct = op##_row, .halves = HALVES));
#define UNARY_CHAIN_OP(op, input, expression) {#op, .unary = op##_row},

#endif  // PLUGINS_CPU_VECTOR_UNARY_ROWS_H_
