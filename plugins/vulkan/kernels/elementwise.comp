#version 450
// Applies the formula numbered OPERATION to up to three broadcast operands.
#include "common.glsl"
#include "functions.glsl"
#include "nest.glsl"

layout(binding = 1) readonly buffer X { uint xs[]; };
layout(binding = 2) readonly buffer Y { uint ys[]; };
layout(binding = 3) readonly buffer Z { uint zs[]; };
layout(binding = 4) buffer Fault { uint fault; };

layout(constant_id = 6) const uint OPERAND_COUNT = 1;
// The dtype of x. It differs from INPUT only for the condition of a Select.
layout(constant_id = 7) const uint FIRST_INPUT = DTYPE_FLOAT32;

const float SELU_SCALE = 1.05070099;
const float SELU_ALPHA = 1.67326324;

float sigmoid(float x) {
  const float decay = exponential(-abs(x));
  return quotient(x < 0 ? decay : 1, 1 + decay);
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

#define FORMULA(op, expression) if (OPERATION == position++) value = expression;
#define FLOAT_FORMULA(op, expression)                            \
  if (OPERATION == position++) {                                 \
    const float x = floats.x, y = floats.y, z = floats.z;        \
    value = from_float(expression);                              \
  }

// OPERATION is a constant, so a pipeline keeps only one of the branches.
uvec2 apply(uvec2 x, uvec2 y, uvec2 z) {
  const vec3 floats = vec3(as_float(x), as_float(y), as_float(z));
  uvec2 value = uvec2(0);
  uint position = 0;
#include "formulas.glsl"
  return value;
}

uvec2 value_at(uint position) {
  const uvec3 at = nest_offsets(position, 0);
  return apply(LOAD(xs, FIRST_INPUT, at.x), OPERAND_COUNT > 1 ? LOAD(ys, INPUT, at.y) : uvec2(0),
               OPERAND_COUNT > 2 ? LOAD(zs, INPUT, at.z) : uvec2(0));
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
