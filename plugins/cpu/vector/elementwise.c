// Vectorised elementwise ops that take a few instructions each.
#include "plugins/cpu/vector/unary_rows.h"

DEFINE_UNARY(abs_row, vec_abs(x))
VECTOR_KERNEL("Abs", T_REAL, UNARY("x", .direct = abs_row));

DEFINE_UNARY(ceil_row, ROUND_VECTOR(x, _MM_FROUND_TO_POS_INF))
VECTOR_KERNEL("Ceil", T_REAL, UNARY("x", .direct = ceil_row));

DEFINE_UNARY(floor_row, ROUND_VECTOR(x, _MM_FROUND_TO_NEG_INF))
VECTOR_KERNEL("Floor", T_REAL, UNARY("x", .direct = floor_row));

DEFINE_UNARY(leaky_relu_row, vec_select(WHERE(x > 0), x, x *alpha))
VECTOR_KERNEL("LeakyRelu", T_REAL, LEAKY_RELU(.direct = leaky_relu_row));

DEFINE_UNARY(neg_row, -x)
VECTOR_KERNEL("Neg", T_REAL, UNARY("x", .direct = neg_row));

DEFINE_UNARY(reciprocal_row, 1 / x)
VECTOR_KERNEL("Reciprocal", T_REAL, UNARY("x", .direct = reciprocal_row));

DEFINE_UNARY(relu_row, vec_max(vec_splat(0), x))
VECTOR_KERNEL("Relu", T_REAL, UNARY("features", .direct = relu_row));

DEFINE_UNARY(relu6_row, vec_min(vec_splat(6), vec_max(vec_splat(0), x)))
VECTOR_KERNEL("Relu6", T_REAL, UNARY("features", .direct = relu6_row));

DEFINE_UNARY(round_row, ROUND_VECTOR(x, _MM_FROUND_TO_NEAREST_INT))
VECTOR_KERNEL("Round", T_REAL, UNARY("x", .direct = round_row));

DEFINE_UNARY(rsqrt_row, 1 / vec_sqrt(x))
VECTOR_KERNEL("Rsqrt", T_REAL, UNARY("x", .direct = rsqrt_row));

DEFINE_UNARY(softsign_row, x / (1 + vec_abs(x)))
VECTOR_KERNEL("Softsign", T_REAL, UNARY("features", .direct = softsign_row));

DEFINE_UNARY(sqrt_row, vec_sqrt(x))
VECTOR_KERNEL("Sqrt", T_REAL, UNARY("x", .direct = sqrt_row));

DEFINE_UNARY(square_row, (x * x))
VECTOR_KERNEL("Square", T_REAL, UNARY("x", .direct = square_row));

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
VECTOR_KERNEL("Add", T_REAL, BINARY(.direct = add_row));
VECTOR_KERNEL("AddV2", T_REAL, BINARY(.direct = add_row));
VECTOR_KERNEL("AddN", T_REAL, ADD_N(.direct = add_row));
VECTOR_KERNEL("BiasAdd", T_REAL, BIAS_ADD(.direct = add_row));

DEFINE_BINARY(subtract_row, x - y)
VECTOR_KERNEL("Sub", T_REAL, BINARY(.direct = subtract_row));

DEFINE_BINARY(multiply_row, (x * y))
VECTOR_KERNEL("Mul", T_REAL, BINARY(.direct = multiply_row));

DEFINE_BINARY(divide_row, x / y)
VECTOR_KERNEL("RealDiv", T_REAL, BINARY(.direct = divide_row));

DEFINE_BINARY(divide_no_nan_row, vec_zero_where(WHERE(y == 0), x / y))
VECTOR_KERNEL("DivNoNan", T_REAL, BINARY(.direct = divide_no_nan_row));

DEFINE_BINARY(maximum_row, vec_maximum(x, y))
VECTOR_KERNEL("Maximum", T_REAL, BINARY(.direct = maximum_row));

DEFINE_BINARY(minimum_row, vec_minimum(x, y))
VECTOR_KERNEL("Minimum", T_REAL, BINARY(.direct = minimum_row));

DEFINE_BINARY(squared_difference_row, (x - y) * (x - y))
VECTOR_KERNEL("SquaredDifference", T_REAL, BINARY(.direct = squared_difference_row));
