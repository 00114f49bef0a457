// Vectorised elementwise ops that take a few instructions each.
#include "plugins/cpu/vector/unary_rows.h"

DEFINE_UNARY(abs_row, vec_abs(x))
CHAINED_KERNEL("Abs", UNARY("x", .direct = abs_row));

DEFINE_UNARY(ceil_row, ROUND_VECTOR(x, _MM_FROUND_TO_POS_INF))
CHAINED_KERNEL("Ceil", UNARY("x", .direct = ceil_row));

DEFINE_UNARY(floor_row, ROUND_VECTOR(x, _MM_FROUND_TO_NEG_INF))
CHAINED_KERNEL("Floor", UNARY("x", .direct = floor_row));

DEFINE_UNARY(leaky_relu_row, vec_select(WHERE(x > 0), x, x *alpha))
CHAINED_KERNEL("LeakyRelu", LEAKY_RELU(.direct = leaky_relu_row));

DEFINE_UNARY(neg_row, -x)
CHAINED_KERNEL("Neg", UNARY("x", .direct = neg_row));

DEFINE_UNARY(reciprocal_row, 1 / x)
CHAINED_KERNEL("Reciprocal", UNARY("x", .direct = reciprocal_row));

DEFINE_UNARY(relu_row, vec_max(vec_splat(0), x))
CHAINED_KERNEL("Relu", UNARY("features", .direct = relu_row));

DEFINE_UNARY(relu6_row, vec_min(vec_splat(6), vec_max(vec_splat(0), x)))
CHAINED_KERNEL("Relu6", UNARY("features", .direct = relu6_row));

DEFINE_UNARY(round_row, ROUND_VECTOR(x, _MM_FROUND_TO_NEAREST_INT))
CHAINED_KERNEL("Round", UNARY("x", .direct = round_row));

DEFINE_UNARY(rsqrt_row, 1 / vec_sqrt(x))
CHAINED_KERNEL("Rsqrt", UNARY("x", .direct = rsqrt_row));

DEFINE_UNARY(softsign_row, x / (1 + vec_abs(x)))
CHAINED_KERNEL("Softsign", UNARY("features", .direct = softsign_row));

DEFINE_UNARY(sqrt_row, vec_sqrt(x))
CHAINED_KERNEL("Sqrt", UNARY("x", .direct = sqrt_row));

DEFINE_UNARY(square_row, (x * x))
CHAINED_KERNEL("Square", UNARY("x", .direct = square_row));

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

// Defines a row that gives `expression` of each pair of vectors `x` and `y`.
#define DEFINE_BINARY(name, expression)                                                      \
  static inline vec name##_combine(vec x, vec y) { return (expression); }                    \
  static void name(const void *xs, int64_t x_step, const void *ys, int64_t y_step, void *zs, \
                   int64_t count) {                                                          \
    binary_row(name##_combine, xs, x_step, ys, y_step, zs, count);                           \
  }

DEFINE_BINARY(add_row, x + y)
CHAINED_KERNEL("Add", BINARY(.direct = add_row));
CHAINED_KERNEL("AddV2", BINARY(.direct = add_row));
VECTOR_KERNEL("AddN", T_REAL, ADD_N(.direct = add_row));
CHAINED_KERNEL("BiasAdd", BIAS_ADD(.direct = add_row));

DEFINE_BINARY(subtract_row, x - y)
CHAINED_KERNEL("Sub", BINARY(.direct = subtract_row));

DEFINE_BINARY(multiply_row, (x * y))
CHAINED_KERNEL("Mul", BINARY(.direct = multiply_row));

DEFINE_BINARY(divide_row, x / y)
CHAINED_KERNEL("RealDiv", BINARY(.direct = divide_row));

DEFINE_BINARY(divide_no_nan_row, vec_zero_where(WHERE(y == 0), x / y))
CHAINED_KERNEL("DivNoNan", BINARY(.direct = divide_no_nan_row));

DEFINE_BINARY(maximum_row, vec_maximum(x, y))
CHAINED_KERNEL("Maximum", BINARY(.direct = maximum_row));

DEFINE_BINARY(minimum_row, vec_minimum(x, y))
CHAINED_KERNEL("Minimum", BINARY(.direct = minimum_row));

DEFINE_BINARY(squared_difference_row, (x - y) * (x - y))
CHAINED_KERNEL("SquaredDifference", BINARY(.direct = squared_difference_row));

#ifndef SIMD_FLOAT64
DEFINE_UNARY(cube_row, (x * x * x))

const chain_op LEVEL_SYMBOL(elementwise_ops)[] = {
    {"Abs", .unary = abs_row},
    {"Ceil", .unary = ceil_row},
    {"Floor", .unary = floor_row},
    {"LeakyRelu", .unary = leaky_relu_row},
    {"Neg", .unary = neg_row},
    {"Reciprocal", .unary = reciprocal_row},
    {"Relu", .unary = relu_row},
    {"Relu6", .unary = relu6_row},
    {"Round", .unary = round_row},
    {"Rsqrt", .unary = rsqrt_row},
    {"Softsign", .unary = softsign_row},
    {"Sqrt", .unary = sqrt_row},
    {"Square", .unary = square_row},
    {"Add", .binary = add_row},
    {"AddV2", .binary = add_row},
    {"BiasAdd", .binary = add_row},
    {"Sub", .binary = subtract_row},
    {"Mul", .binary = multiply_row},
    {"RealDiv", .binary = divide_row},
    {"DivNoNan", .binary = divide_no_nan_row},
    {"Maximum", .binary = maximum_row},
    {"Minimum", .binary = minimum_row},
    {"SquaredDifference", .binary = squared_difference_row},
    {"Pow:2", .unary = square_row},
    {"Pow:3", .unary = cube_row},
    {0}};
#endif
