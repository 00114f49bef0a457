// Plain kernels for the unary ops. Functions of floats come from the C library.
#include <tgmath.h>

#include "plugins/cpu/common/elementwise.h"

// Defines a row that gives `expression` of each element `x`.
#define DEFINE_ROW(name, In, Out, expression)                                     \
  static void name(const void *input, void *output, int64_t count, float alpha) { \
    (void)alpha;                                                                  \
    for (int64_t i = 0; i < count; i++) {                                         \
      const In x = ((const In *)input)[i];                                        \
      ((Out *)output)[i] = (Out)(expression);                                     \
    }                                                                             \
  }

#define DEFINE_FLOATING(name, expression)              \
  DEFINE_ROW(name##_float32, float, float, expression) \
  DEFINE_ROW(name##_float64, double, double, expression)

#define DEFINE_PREDICATE(name, expression)                      \
  DEFINE_ROW(name##_float32, float, uint8_t, (expression) != 0) \
  DEFINE_ROW(name##_float64, double, uint8_t, (expression) != 0)

// The result is unsigned, so that it wraps.
#define DEFINE_SIGNED(name, expression) DEFINE_ROW(name##_signed, int64_t, uint64_t, expression)
#define DEFINE_UNSIGNED(name, expression) \
  DEFINE_ROW(name##_unsigned, uint64_t, uint64_t, expression)

// The wide rows of an op, for the dtypes of the first name.
#define FLOATING(name) .wide = {name##_float32, name##_float64}
#define SIGNED(name) .wide = {name##_float32, name##_float64, name##_signed}
#define REAL(name) .wide = {name##_float32, name##_float64, name##_signed, name##_unsigned}

DEFINE_FLOATING(abs, fabs(x))
DEFINE_SIGNED(abs, x < 0 ? -(uint64_t)x : (uint64_t)x)
PORTABLE_KERNEL("Abs", "T: {floating, signed}", UNARY("x", SIGNED(abs)));

DEFINE_FLOATING(ceil, ceil(x))
PORTABLE_KERNEL("Ceil", "T: floating", UNARY("x", FLOATING(ceil)));

DEFINE_FLOATING(cos, cos(x))
PORTABLE_KERNEL("Cos", "T: floating", UNARY("x", FLOATING(cos)));

DEFINE_FLOATING(elu, x < 0 ? expm1(x) : x)
PORTABLE_KERNEL("Elu", "T: floating", UNARY("features", FLOATING(elu)));

DEFINE_FLOATING(erf, erf(x))
PORTABLE_KERNEL("Erf", "T: floating", UNARY("x", FLOATING(erf)));

DEFINE_FLOATING(erfc, erfc(x))
PORTABLE_KERNEL("Erfc", "T: floating", UNARY("x", FLOATING(erfc)));

DEFINE_FLOATING(exp, exp(x))
PORTABLE_KERNEL("Exp", "T: floating", UNARY("x", FLOATING(exp)));

DEFINE_FLOATING(expm1, expm1(x))
PORTABLE_KERNEL("Expm1", "T: floating", UNARY("x", FLOATING(expm1)));

DEFINE_FLOATING(floor, floor(x))
PORTABLE_KERNEL("Floor", "T: floating", UNARY("x", FLOATING(floor)));

DEFINE_FLOATING(log, log(x))
PORTABLE_KERNEL("Log", "T: floating", UNARY("x", FLOATING(log)));

DEFINE_FLOATING(log1p, log1p(x))
PORTABLE_KERNEL("Log1p", "T: floating", UNARY("x", FLOATING(log1p)));

DEFINE_FLOATING(neg, -x)
DEFINE_SIGNED(neg, -(uint64_t)x)
PORTABLE_KERNEL("Neg", "T: {floating, signed}", UNARY("x", SIGNED(neg)));

DEFINE_FLOATING(reciprocal, 1 / x)
PORTABLE_KERNEL("Reciprocal", "T: floating", UNARY("x", FLOATING(reciprocal)));

DEFINE_FLOATING(relu, x < 0 ? 0 : x)
DEFINE_SIGNED(relu, x < 0 ? 0 : x)
DEFINE_UNSIGNED(relu, x)
PORTABLE_KERNEL("Relu", "T: real", UNARY("features", REAL(relu)));

DEFINE_FLOATING(relu6, x < 0 ? 0 : (x > 6 ? 6 : x))
DEFINE_SIGNED(relu6, x < 0 ? 0 : (x > 6 ? 6 : x))
DEFINE_UNSIGNED(relu6, x > 6 ? 6 : x)
PORTABLE_KERNEL("Relu6", "T: real", UNARY("features", REAL(relu6)));

DEFINE_FLOATING(round, nearbyint(x))
DEFINE_SIGNED(round, x)
PORTABLE_KERNEL("Round", "T: {floating, signed}", UNARY("x", SIGNED(round)));

DEFINE_FLOATING(rsqrt, 1 / sqrt(x))
PORTABLE_KERNEL("Rsqrt", "T: floating", UNARY("x", FLOATING(rsqrt)));

DEFINE_FLOATING(selu, SELU_SCALE *(x < 0 ? SELU_ALPHA * expm1(x) : x))
PORTABLE_KERNEL("Selu", "T: floating", UNARY("features", FLOATING(selu)));

DEFINE_FLOATING(sigmoid, (x < 0 ? exp(x) : 1) / (1 + exp(-fabs(x))))
PORTABLE_KERNEL("Sigmoid", "T: floating", UNARY("x", FLOATING(sigmoid)));

DEFINE_FLOATING(sign, isnan(x) ? x : (x > 0) - (x < 0))
DEFINE_SIGNED(sign, (x > 0) - (x < 0))
PORTABLE_KERNEL("Sign", "T: {floating, signed}", UNARY("x", SIGNED(sign)));

DEFINE_FLOATING(sin, sin(x))
PORTABLE_KERNEL("Sin", "T: floating", UNARY("x", FLOATING(sin)));

DEFINE_FLOATING(softplus, (x > 0 ? x : 0) + log1p(exp(-fabs(x))))
PORTABLE_KERNEL("Softplus", "T: floating", UNARY("features", FLOATING(softplus)));

DEFINE_FLOATING(softsign, x / (1 + fabs(x)))
PORTABLE_KERNEL("Softsign", "T: floating", UNARY("features", FLOATING(softsign)));

DEFINE_FLOATING(sqrt, sqrt(x))
PORTABLE_KERNEL("Sqrt", "T: floating", UNARY("x", FLOATING(sqrt)));

DEFINE_FLOATING(square, (x * x))
DEFINE_SIGNED(square, ((uint64_t)x * (uint64_t)x))
DEFINE_UNSIGNED(square, (x * x))
PORTABLE_KERNEL("Square", "T: real", UNARY("x", REAL(square)));

DEFINE_FLOATING(tanh, tanh(x))
PORTABLE_KERNEL("Tanh", "T: floating", UNARY("x", FLOATING(tanh)));

DEFINE_FLOATING(leaky_relu, x > 0 ? x : alpha * x)
PORTABLE_KERNEL("LeakyRelu", "T: floating", LEAKY_RELU(FLOATING(leaky_relu)));

DEFINE_PREDICATE(is_finite, isfinite(x))
PORTABLE_KERNEL("IsFinite", "T: floating", UNARY("x", FLOATING(is_finite)));

DEFINE_PREDICATE(is_inf, isinf(x))
PORTABLE_KERNEL("IsInf", "T: floating", UNARY("x", FLOATING(is_inf)));

DEFINE_PREDICATE(is_nan, isnan(x))
PORTABLE_KERNEL("IsNan", "T: floating", UNARY("x", FLOATING(is_nan)));

DEFINE_ROW(logical_not, uint8_t, uint8_t, !x)
PORTABLE_KERNEL("LogicalNot", "", UNARY("x", .direct = logical_not));

DEFINE_SIGNED(reciprocal, x == 1 || x == -1 ? x : 0)

static od_status integer_reciprocal_compute(void *kernel, od_compute *call) {
  OD_TRY(require_divisors(call->inputs[0]));
  return unary_compute(kernel, call);
}

PORTABLE_KERNEL("Reciprocal", "T: signed", .compute = integer_reciprocal_compute, .in_place = "x",
                .user_data = &(unary_op){SIGNED(reciprocal)});
