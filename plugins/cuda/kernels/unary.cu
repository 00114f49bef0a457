// Functions of one element `x`.
#include "plugins/cuda/kernels/map.cuh"

#define CONVERT(name, T, Out, expression)                                                     \
  KERNEL(name, map_args) {                                                                    \
    map<Out, T>(args, [&]([[maybe_unused]] Wide<T> x) -> Wide<Out> { return (expression); }); \
  }
#define UNARY(name, T, expression) CONVERT(name, T, T, expression)

constexpr float kSeluScale = 1.0507009873554805f;
constexpr float kSeluAlpha = 1.6732632423543772f;

DEVICE float gelu(float x, bool uses_tanh) {
  if (uses_tanh) return x / (1 + expf(-x * (1.5957691216f + 0.0713548163f * x * x)));
  return 0.5f * x * erfcf(-0.7071067812f * x);
}

FOR_FLOAT(UNARY, Abs, fabsf(x))
FOR_INTEGERS(UNARY, Abs, x < 0 ? -wrapping(x) : wrapping(x))
FOR_FLOAT(UNARY, Ceil, ceilf(x))
FOR_FLOAT(UNARY, Cos, cosf(x))
FOR_FLOAT(UNARY, Elu, x < 0 ? expm1f(x) : x)
FOR_FLOAT(UNARY, Erf, erff(x))
FOR_FLOAT(UNARY, Erfc, erfcf(x))
FOR_FLOAT(UNARY, Exp, expf(x))
FOR_FLOAT(UNARY, Expm1, expm1f(x))
FOR_FLOAT(UNARY, Floor, floorf(x))
FOR_FLOAT(UNARY, Gelu, gelu(x, args.alpha != 0))
FOR_FLOAT(UNARY, LeakyRelu, x > 0 ? x : args.alpha * x)
FOR_FLOAT(UNARY, Log, logf(x))
FOR_FLOAT(UNARY, Log1p, log1pf(x))
FOR_BOOL(UNARY, LogicalNot, !x)
FOR_NUMBERS(UNARY, Neg, -wrapping(x))
FOR_NUMBERS(UNARY, OnesLike, 1)
FOR_BOOL(UNARY, OnesLike, 1)
FOR_FLOAT(UNARY, Reciprocal, 1 / x)
FOR_INTEGERS(UNARY, Reciprocal, integer_quotient<decltype(x)>(1, x, args.fault))
FOR_NUMBERS(UNARY, Relu, x < 0 ? 0 : x)
FOR_NUMBERS(UNARY, Relu6, x < 0 ? 0 : (x > 6 ? 6 : x))
FOR_FLOAT(UNARY, Round, rintf(x))
FOR_INTEGERS(UNARY, Round, x)
FOR_FLOAT(UNARY, Rsqrt, 1 / sqrtf(x))
FOR_FLOAT(UNARY, Selu, (x < 0 ? kSeluAlpha * expm1f(x) : x) * kSeluScale)
FOR_FLOAT(UNARY, Sigmoid, (x < 0 ? expf(-fabsf(x)) : 1) / (1 + expf(-fabsf(x))))
FOR_NUMBERS(UNARY, Sign, x != x ? x : (x > 0) - (x < 0))
FOR_FLOAT(UNARY, Sin, sinf(x))
FOR_FLOAT(UNARY, Softplus, (x > 0 ? x : 0) + log1pf(expf(-fabsf(x))))
FOR_FLOAT(UNARY, Softsign, x / (1 + fabsf(x)))
FOR_FLOAT(UNARY, Sqrt, sqrtf(x))
FOR_NUMBERS(UNARY, Square, wrapping(x) * wrapping(x))
FOR_FLOAT(UNARY, Tanh, tanhf(x))

FOR_FLOAT(CONVERT, IsFinite, bool8, fabsf(x) < INFINITY)
FOR_FLOAT(CONVERT, IsInf, bool8, fabsf(x) == INFINITY)
FOR_FLOAT(CONVERT, IsNan, bool8, x != x)

// A float that the integer cannot hold gives the lowest value, as on the CPU. A GPU would saturate.
template <typename T>
DEVICE T to_integer(float x) {
  return fabsf(x) < -float(Traits<T>::kLowest) ? T(x) : Traits<T>::kLowest;
}

// Truncate drops the bits of a float32 that the narrow mantissa lacks. NaN stays NaN.
DEVICE float truncated(float x, int bits, bool truncates) {
  return truncates && x == x ? __uint_as_float(__float_as_uint(x) >> bits << bits) : x;
}

#define CAST_TO_NARROW(Out, bits)                                                   \
  CONVERT(Cast_to_##Out##_float32, float, Out, truncated(x, bits, args.alpha != 0)) \
  FOR_NARROW(CONVERT, Cast_to_##Out, Out, x)                                        \
  FOR_INTEGERS(CONVERT, Cast_to_##Out, Out, x)                                      \
  FOR_BOOL(CONVERT, Cast_to_##Out, Out, x != 0)

CAST_TO_NARROW(float16, 13)
CAST_TO_NARROW(bfloat16, 16)
FOR_NUMBERS(CONVERT, Cast_to_float32, float, x)
FOR_BOOL(CONVERT, Cast_to_float32, float, x != 0)
FOR_FLOAT(CONVERT, Cast_to_int32, int32_t, to_integer<int32_t>(x))
FOR_INTEGERS(CONVERT, Cast_to_int32, int32_t, x)
FOR_BOOL(CONVERT, Cast_to_int32, int32_t, x != 0)
FOR_FLOAT(CONVERT, Cast_to_int64, int64_t, to_integer<int64_t>(x))
FOR_INTEGERS(CONVERT, Cast_to_int64, int64_t, x)
FOR_BOOL(CONVERT, Cast_to_int64, int64_t, x != 0)
FOR_NUMBERS(CONVERT, Cast_to_bool, bool8, x != 0)
FOR_BOOL(CONVERT, Cast_to_bool, bool8, x != 0)
