#version 450
// SOFTMAX_PLAIN or SOFTMAX_LOG of rows that each fit in one work group.
#include "common.glsl"
#include "functions.glsl"
#include "lanes.glsl"

layout(binding = 1) readonly buffer Logits { float logits[]; };

layout(push_constant) uniform Rows {
  uint count;
  uint len;
  uint lanes;
} rows;

void main() {
  const uint lane = gl_LocalInvocationID.x % rows.lanes;
  const uint row = group_index() * (GROUP_SIZE / rows.lanes) + gl_LocalInvocationID.x / rows.lanes;
  const uint begin = min(row, rows.count) * rows.len + lane;
  const uint end = min(row + 1, rows.count) * rows.len;
  uvec2 peak = lowest();
  for (uint i = begin; i < end; i += rows.lanes) peak = maximum(peak, from_float(logits[i]));
  const float largest = as_float(combine_lanes(REDUCE_MAX, uvec3(peak, 0), lane, rows.lanes, 1).xy);
  float sum = 0;
  for (uint i = begin; i < end; i += rows.lanes) sum += exponential(logits[i] - largest);
  sum = as_float(combine_lanes(REDUCE_SUM, uvec3(from_float(sum), 0), lane, rows.lanes, 1).xy);
  const float log_sum = logarithm(sum);
  for (uint i = begin; i < end; i += rows.lanes) {
    precise float shifted = logits[i] - largest;
    const bool takes_log = OPERATION == SOFTMAX_LOG;
    store(i, from_float(takes_log ? shifted - log_sum : quotient(exponential(shifted), sum)));
  }
}
