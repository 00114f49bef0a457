#version 450
// One pass of a reduction, from [outer, length, inner] to [outer, parts, inner].
#include "common.glsl"
#include "functions.glsl"
#include "lanes.glsl"

layout(binding = 1) readonly buffer Source { uint source[]; };
layout(binding = 2) readonly buffer Side { uint side[]; };

layout(push_constant) uniform Pass {
  uint result_count;
  uint len;
  uint inner;
  uint parts;
  uint part_length;
  uint lanes;
  uint whole_length;  // Before the first pass.
} pass;

uvec3 term(uint outer, uint position, uint inner) {
  uint index = (outer * pass.len + position) * pass.inner + inner;
  if (VARIANT == OF_CANDIDATES) {
    position = side[index];
    index = (outer * pass.whole_length + position) * pass.inner + inner;
  }
  uvec2 value = LOAD(source, STORED, index);
  if (VARIANT == OF_SQUARED_DEVIATIONS || VARIANT == OF_EXP_DEVIATIONS) {
    const float deviation = as_float(value) - uintBitsToFloat(side[outer * pass.inner + inner]);
    const bool squares = VARIANT == OF_SQUARED_DEVIATIONS;
    value = from_float(squares ? deviation * deviation : exponential(deviation));
  }
  if (finds_position(OPERATION) && is_nan(value)) value = identity(OPERATION).xy;
  return uvec3(value, position);
}

// The mean of nothing is NaN for floats and zero for integers.
uvec2 average(uvec2 sum) {
  if (INPUT == DTYPE_FLOAT32) return from_float(quotient(as_float(sum), pass.whole_length));
  return divide64(sum, uvec2(max(pass.whole_length, 1), 0));
}

void main() {
  // Neighbouring invocations read neighbouring elements: along the length if that is innermost.
  const uint self = gl_LocalInvocationID.x, slots = GROUP_SIZE / pass.lanes;
  const uint lane = pass.inner == 1 ? self % pass.lanes : self / slots;
  const uint item = group_index() * slots + (pass.inner == 1 ? self / pass.lanes : self % slots);
  uvec3 total = identity(OPERATION);
  if (item < pass.result_count) {
    const uint inner = item % pass.inner, outer = item / pass.inner / pass.parts;
    const uint begin = item / pass.inner % pass.parts * pass.part_length;
    const uint end = min(begin + pass.part_length, pass.len);
    for (uint position = begin + lane; position < end; position += pass.lanes) {
      total = combine(OPERATION, total, term(outer, position, inner));
    }
  }
  total = combine_lanes(OPERATION, total, lane, pass.lanes, pass.inner == 1 ? 1 : slots);
  if (item < pass.result_count && lane == 0) {
    if (OPERATION == REDUCE_MEAN) total.xy = average(total.xy);
    store(item, finds_position(OPERATION) ? uvec2(total.z, 0) : total.xy);
  }
}
