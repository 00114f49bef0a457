#version 450
// Applies the formula numbered OPERATION to up to three broadcast operands.
#include "common.glsl"
#include "functions.glsl"
#include "nest.glsl"

OPERAND(xs, 1);
OPERAND(ys, 2);
OPERAND(zs, 3);
layout(binding = 4) buffer Fault { uint fault; };

layout(constant_id = 6) const uint OPERAND_COUNT = 1;
// The dtype of x. It differs from STORED for the condition of a Select, and in a long softmax.
layout(constant_id = 7) const uint FIRST_INPUT = DTYPE_FLOAT32;

const float SELU_SCALE = 1.05070099;
const float SELU_ALPHA = 1.67326324;

float sigmoid(float x) {
  const float decay = exponential(-abs(x));
  return quotient(x < 0 ? decay : 1, 1 + decay);
}

float gelu(float x) {
  if (nest.alpha != 0) return x * sigmoid(x * (1.59576912 + 0.0713548163 * x * x));
  return 0.5 * x * erfc(-0.707106781 * x);
}

uvec2 raise_fault() {
  atomicCompSwap(fault, 0u, nest.fault);
  return uvec2(0);
}

uvec2 divide(uvec2 x, uvec2 y) {
  if (INPUT == DTYPE_FLOAT32) return from_float(quotient(as_float(x), as_float(y)));
  return y == uvec2(0) ? raise_fault() : divide64(x, y);
}

// Whether a truncated division that left this remainder was rounded up. A float's sign is in its
// bits, which a device that flushes subnormal numbers still reads.
bool was_rounded_up(uvec2 remainder, uvec2 y) {
  if (INPUT != DTYPE_FLOAT32) return remainder != uvec2(0) && is_negative64(remainder ^ y);
  return !is_zero(as_float(remainder)) && int(remainder.x ^ y.x) < 0;
}

// A quotient of floats is rounded to the dtype before the floor, as in TensorFlow.
uvec2 floored_quotient(uvec2 x, uvec2 y) {
  const uvec2 truncated = divide(x, y);
  if (INPUT == DTYPE_FLOAT32) {
    const uint bits = has_halves(STORED) ? widened(narrowed(truncated.x, STORED), STORED).x : truncated.x;
    return from_float(floor(uintBitsToFloat(bits)));
  }
  return add(truncated, from_int(was_rounded_up(add(x, negate(multiply(truncated, y))), y) ? -1 : 0));
}

uvec2 floored_remainder(uvec2 x, uvec2 y) {
  const uvec2 remainder = INPUT == DTYPE_FLOAT32
                              ? from_float(truncated_remainder(as_float(x), as_float(y)))
                              : add(x, negate(multiply(divide(x, y), y)));
  return was_rounded_up(remainder, y) ? add(remainder, y) : remainder;
}

uvec2 raise_to(uvec2 x, uvec2 y) {
  if (INPUT == DTYPE_FLOAT32) return from_float(power(as_float(x), as_float(y)));
  return is_negative64(y) ? raise_fault() : power64(x, y);
}

uvec2 convert(uvec2 x) {
  if (STORED == DTYPE_FLOAT32 && has_halves(OUTPUT) && nest.alpha != 0 && !is_nan(x)) {
    return x & ~0u << (OUTPUT == DTYPE_FLOAT16 ? 13 : 16);  // Truncate.
  }
  if (INPUT == WIDE_OUTPUT) return x;
  if (OUTPUT == DTYPE_BOOL) return from_bool(!is_equal(x, uvec2(0)));
  if (WIDE_OUTPUT == DTYPE_FLOAT32) {
    return from_float(INPUT == DTYPE_INT64 ? int64_to_float(x) : float(int(x.x)));
  }
  if (INPUT != DTYPE_FLOAT32) return x;
  const float real = as_float(x);
  if (OUTPUT == DTYPE_INT64) return float_to_int64(real);
  return uvec2(abs(real) < two_to_the(31) ? uint(int(real)) : 0x80000000u, 0);
}

uvec2 square(uvec2 x) { return multiply(x, x); }

#define FORMULA(op, expression) if (OPERATION == position++) value = expression;
#ifdef SHORT_FORMULAS
#define LONG_FORMULA(op, expression) position++;
#define FLOAT_FORMULA LONG_FORMULA
#else
#define LONG_FORMULA FORMULA
#define FLOAT_FORMULA(op, expression)                            \
  if (OPERATION == position++) {                                 \
    const float x = floats.x, y = floats.y, z = floats.z;        \
    value = from_float(expression);                              \
  }
#endif

// OPERATION is a constant, so a pipeline keeps only one of the branches.
uvec2 apply(uvec2 x, uvec2 y, uvec2 z) {
  const vec3 floats = vec3(as_float(x), as_float(y), as_float(z));
  uvec2 value = uvec2(0);
  uint position = 0;
#include "formulas.glsl"
  return value;
}

// An operand's innermost stride is zero or one.
#define QUAD_OF(name, dtype, first, stride) \
  ((stride) == 0 ? uvec4(LOAD(name, dtype, first).x) : LOAD_QUAD(name, dtype, first))

// An invocation makes four neighbouring elements. If they lie in one row, it loads them as quads.
void main() {
  const uint first = 4 * invocation_index();
  if (first >= nest.count) return;
  const bool is_whole = nest.count - first >= 4;
  const bool loads_quads = STORED != DTYPE_INT64 && is_whole && (VARIANT == 1 || nest.axes[0].w % 4 == 0);
  const bool stores_quad = OUTPUT != DTYPE_INT64 && is_whole && nest.first_position % 4 == 0;
  uvec4 x_quad = uvec4(0), y_quad = uvec4(0), z_quad = uvec4(0), values = uvec4(0);
  if (loads_quads) {
    const uvec3 at = nest_offsets(first, 0);
    x_quad = QUAD_OF(xs, FIRST_INPUT, at.x, nest.axes[0].x);
    if (OPERAND_COUNT > 1) y_quad = QUAD_OF(ys, STORED, at.y, nest.axes[0].y);
    if (OPERAND_COUNT > 2) z_quad = QUAD_OF(zs, STORED, at.z, nest.axes[0].z);
  }
  for (uint position = first; position < min(first + 4, nest.count); position++) {
    uvec2 x = from_word(x_quad.x, FIRST_INPUT), y = from_word(y_quad.x, STORED);
    uvec2 z = from_word(z_quad.x, STORED);
    if (!loads_quads) {
      const uvec3 at = nest_offsets(position, 0);
      x = LOAD(xs, FIRST_INPUT, at.x);
      if (OPERAND_COUNT > 1) y = LOAD(ys, STORED, at.y);
      if (OPERAND_COUNT > 2) z = LOAD(zs, STORED, at.z);
    }
    const uvec2 value = apply(x, y, z);
    if (!stores_quad) store(nest.first_position + position, value);
    values = uvec4(values.yzw, value.x);
    x_quad = x_quad.yzwx;
    y_quad = y_quad.yzwx;
    z_quad = z_quad.yzwx;
  }
  if (stores_quad) store_quad(nest.first_position + first, values);
}
