// Vectorised elementwise ops that take a few instructions each.
#include "plugins/cpu/vector/unary_rows.h"

#define UNARY_OPS(X)                                                    \
  X(Abs, "x", vec_abs(x))                                               \
  X(Ceil, "x", vec_ceil(x))                                             \
  X(Floor, "x", vec_floor(x))                                           \
  X(Neg, "x", -x)                                                       \
  X(Reciprocal, "x", 1 / x)                                             \
  X(Relu, "features", vec_max(vec_splat(0), x))                         \
  X(Relu6, "features", vec_min(vec_splat(6), vec_max(vec_splat(0), x))) \
  X(Round, "x", vec_round(x))                                           \
  X(Rsqrt, "x", 1 / vec_sqrt(x))                                        \
  X(Softsign, "features", x / (1 + vec_abs(x)))                         \
  X(Sqrt, "x", vec_sqrt(x))                                             \
  X(Square, "x", (x * x))

UNARY_OPS(DEFINE_UNARY_OP)

DEFINE_UNARY(leaky_relu_row, vec_select(WHERE(x > 0), x, x *alpha))
CHAINED_KERNEL("LeakyRelu", LEAKY_RELU(.direct = leaky_relu_row, .halves = HALVES));

SIMD_INLINE void binary_step(int64_t i, int64_t count, vec_combiner combine, const real *xs,
                             const real *ys, vec broadcast, real *zs, bool x_moves, bool y_moves) {
  const vec x = x_moves ? vec_load_up_to(xs + i, count) : broadcast;
  const vec y = y_moves ? vec_load_up_to(ys + i, count) : broadcast;
  vec_store_up_to(zs + i, combine(x, y), count);
}

// Only a row of one element has two steps of zero.
SIMD_INLINE void binary_row(vec_combiner combine, const real *xs, int64_t x_step, const real *ys,
                            int64_t y_step, real *zs, int64_t count) {
  if (x_step == y_step) {
    FOR_EACH_VECTOR(count, binary_step, combine, xs, ys, vec_splat(0), zs, true, true);
  } else if (x_step) {
    const vec y = vec_splat(*ys);
    FOR_EACH_VECTOR(count, binary_step, combine, xs, ys, y, zs, true, false);
  } else {
    const vec x = vec_splat(*xs);
    FOR_EACH_VECTOR(count, binary_step, combine, xs, ys, x, zs, false, true);
  }
}

// Defines a loop that gives `expression` of each pair of vectors `x` and `y`.
#define DEFINE_BINARY(name, expression)                                                      \
  static inline vec name##_combine(vec x, vec y) { return (expression); }                    \
  static void name(const void *xs, int64_t x_step, const void *ys, int64_t y_step, void *zs, \
                   int64_t count) {                                                          \
    binary_row(name##_combine, xs, x_step, ys, y_step, zs, count);                           \
  }

DEFINE_BINARY(add_row, x + y)
CHAINED_KERNEL("Add", BINARY(.direct = add_row, .halves = HALVES));
CHAINED_KERNEL("AddV2", BINARY(.direct = add_row, .halves = HALVES));
VECTOR_KERNEL("AddN", T_WIDENED, ADD_N(.direct = add_row, .halves = HALVES));
CHAINED_KERNEL("BiasAdd", BIAS_ADD(.direct = add_row, .halves = HALVES));

#define BINARY_OPS(X)                               \
  X(DivNoNan, vec_zero_where(WHERE(y == 0), x / y)) \
  X(Maximum, vec_maximum(x, y))                     \
  X(Minimum, vec_minimum(x, y))                     \
  X(Mul, (x * y))                                   \
  X(RealDiv, x / y)                                 \
  X(SquaredDifference, (x - y) * (x - y))           \
  X(Sub, x - y)

#define DEFINE_BINARY_OP(op, expression) \
  DEFINE_BINARY(op##_row, expression)    \
  CHAINED_KERNEL(#op, BINARY(.direct = op##_row, .halves = HALVES));
#define BINARY_CHAIN_OP(op, expression) {#op, .binary = op##_row},

BINARY_OPS(DEFINE_BINARY_OP)

#ifndef SIMD_FLOAT64
DEFINE_UNARY(cube_row, (x * x * x))

const chain_op LEVEL_SYMBOL(elementwise_ops)[] = {{"Add", .binary = add_row},
                                                  {"AddV2", .binary = add_row},
                                                  {"BiasAdd", .binary = add_row},
                                                  {"LeakyRelu", .unary = leaky_relu_row},
                                                  {"Pow:2", .unary = Square_row},
                                                  {"Pow:3", .unary = cube_row},
                                                  UNARY_OPS(UNARY_CHAIN_OP)
                                                      BINARY_OPS(BINARY_CHAIN_OP){0}};
#endif
