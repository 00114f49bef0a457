#version 450
// Applies OPERATION to up to three broadcast operands.
#include "common.glsl"
#include "functions.glsl"
#include "nest.glsl"

layout(binding = 1) readonly buffer X { uint xs[]; };
layout(binding = 2) readonly buffer Y { uint ys[]; };
layout(binding = 3) readonly buffer Z { uint zs[]; };
layout(binding = 4) buffer Fault { uint fault; };

const float SELU_SCALE = 1.05070099;
const float SELU_ALPHA = 1.67326324;

float apply_to_floats(float x, float y, float z) {
  switch (OPERATION) {
    case OP_BLEND: return nest.alpha * x + nest.beta * y;
    case OP_CEIL: return ceil(x);
    case OP_COS: return cosine(x);
    case OP_DIV_NO_NAN: return is_zero(y) ? 0 : quotient(x, y);
    case OP_ELU: return x < 0 ? expm1(x) : x;
    case OP_ERF: return erf(x);
    case OP_EXP: return exponential(x);
    case OP_FLOOR: return floor(x);
    case OP_LEAKY_RELU: return x > 0 ? x : nest.alpha * x;
    case OP_LOG: return logarithm(x);
    case OP_LOG1P: return log1p(x);
    case OP_LOG_SOFTMAX: return (x - y) - logarithm(z);
    case OP_RSQRT: return quotient(1, square_root(x));
    case OP_SCALE: return nest.alpha * x;
    case OP_SELU: return SELU_SCALE * (x < 0 ? SELU_ALPHA * expm1(x) : x);
    case OP_SIGMOID: {
      const float decay = exponential(-abs(x));
      return quotient(x < 0 ? decay : 1, 1 + decay);
    }
    case OP_SIN: return sine(x);
    case OP_SOFTMAX: return quotient(exponential(x - y), z);
    case OP_SOFTPLUS: return (x > 0 ? x : 0) + log1p(exponential(-abs(x)));
    case OP_SOFTSIGN: return quotient(x, 1 + abs(x));
    case OP_SQRT: return square_root(x);
    case OP_TANH: return hyperbolic_tangent(x);
  }
  return NAN;
}

uvec2 raise_fault() {
  atomicCompSwap(fault, 0u, nest.fault);
  return uvec2(0);
}

uvec2 divide(uvec2 x, uvec2 y) {
  if (INPUT == DTYPE_FLOAT32) return from_float(quotient(as_float(x), as_float(y)));
  return y == uvec2(0) ? raise_fault() : divide64(x, y);
}

uvec2 raise_to(uvec2 x, uvec2 y) {
  if (INPUT == DTYPE_FLOAT32) return from_float(power(as_float(x), as_float(y)));
  return is_negative64(y) ? raise_fault() : power64(x, y);
}

uvec2 convert(uvec2 x) {
  if (INPUT == OUTPUT) return x;
  if (OUTPUT == DTYPE_BOOL) return from_bool(!is_equal(x, uvec2(0)));
  if (OUTPUT == DTYPE_FLOAT32) {
    return from_float(INPUT == DTYPE_INT64 ? int64_to_float(x) : float(int(x.x)));
  }
  if (INPUT != DTYPE_FLOAT32) return x;
  const float real = as_float(x);
  if (OUTPUT == DTYPE_INT64) return float_to_int64(real);
  return uvec2(abs(real) < two_to_the(31) ? uint(int(real)) : 0x80000000u, 0);
}

uvec2 square(uvec2 x) { return multiply(x, x); }

uvec2 apply(uvec2 x, uvec2 y, uvec2 z) {
  const uvec2 zero = uvec2(0);
  const bool is_float = INPUT == DTYPE_FLOAT32;
  switch (OPERATION) {
    case OP_ABS: return is_float ? x & 0x7fffffffu : magnitude64(x);
    case OP_ADD: return add(x, y);
    case OP_CAST: return convert(x);
    case OP_DIV: return divide(x, y);
    case OP_EQUAL: return from_bool(is_equal(x, y));
    case OP_GREATER: return from_bool(is_less(y, x));
    case OP_GREATER_EQUAL: return from_bool(is_less(y, x) || is_equal(x, y));
    case OP_IS_FINITE: return from_bool(is_finite(as_float(x)));
    case OP_IS_INF: return from_bool(is_infinite(as_float(x)));
    case OP_IS_NAN: return from_bool(is_nan(x));
    case OP_LESS: return from_bool(is_less(x, y));
    case OP_LESS_EQUAL: return from_bool(is_less(x, y) || is_equal(x, y));
    case OP_LOGICAL_AND: return x & y;
    case OP_LOGICAL_NOT: return from_bool(x == zero);
    case OP_LOGICAL_OR: return x | y;
    case OP_MAXIMUM: return maximum(x, y);
    case OP_MINIMUM: return minimum(x, y);
    case OP_MUL: return multiply(x, y);
    case OP_NEG: return negate(x);
    case OP_NOT_EQUAL: return from_bool(!is_equal(x, y));
    case OP_ONE: return number(1);
    case OP_POW: return raise_to(x, y);
    case OP_RECIPROCAL: return divide(number(1), x);
    case OP_RELU: return maximum(x, zero);
    case OP_RELU6: return minimum(maximum(x, zero), number(6));
    case OP_ROUND: return is_float ? from_float(roundEven(as_float(x))) : x;
    case OP_SELECT: return z.x != 0 ? x : y;
    case OP_SIGN: return is_nan(x) ? x : number(int(is_less(zero, x)) - int(is_less(x, zero)));
    case OP_SQUARE: return square(x);
    case OP_SQUARED_DIFFERENCE: return square(add(x, negate(y)));
    case OP_SUB: return add(x, negate(y));
  }
  return from_float(apply_to_floats(as_float(x), as_float(y), as_float(z)));
}

uvec2 value_at(uint position) {
  const uvec3 at = nest_offsets(position, 0);
  const uint z_dtype = OPERATION == OP_SELECT ? DTYPE_BOOL : INPUT;
  return apply(LOAD(xs, INPUT, at.x), OPERATION >= OP_ADD ? LOAD(ys, INPUT, at.y) : uvec2(0),
               OPERATION >= OP_SELECT ? LOAD(zs, z_dtype, at.z) : uvec2(0));
}

void main() {
  const bool fills_word = OUTPUT == DTYPE_BOOL && nest.first_position % 4 == 0 &&
                          nest_position(ELEMENTS_PER_INVOCATION - 1) < nest.count;
  uint word = 0;
  for (uint step = 0; step < ELEMENTS_PER_INVOCATION; step++) {
    const uint position = nest_position(step);
    if (position >= nest.count) break;
    const uvec2 value = value_at(position);
    word |= value.x << 8 * step;
    if (!fills_word) store(nest.first_position + position, value);
  }
  if (fills_word) result[(nest.first_position + nest_position(0)) / 4] = word;
}
