#version 450
// RotaryEmbedding, by gpu_rotary_plan. A position outside the caches takes the angle zero.
#include "common.glsl"

layout(binding = 1) readonly buffer X { uint xs[]; };
layout(binding = 2) readonly buffer Cosines { uint cosines[]; };
layout(binding = 3) readonly buffer Sines { uint sines[]; };
layout(binding = 4) readonly buffer Positions { uvec2 positions[]; };
layout(binding = 5) buffer Fault { uint fault; };

layout(push_constant) uniform Plan {
  uint count, head_size, pairs, is_interleaved;
  uint tokens, token_step, batch_step, batch_stride, token_stride;
  uint has_positions, cache_rows, fault;
} plan;

// The cosine and the sine of a head's pair.
vec2 angle_of(uint head, uint pair) {
  uvec2 row = uvec2(head / plan.batch_step * plan.batch_stride +
                    head / plan.token_step % plan.tokens * plan.token_stride, 0);
  if (plan.has_positions != 0) row = positions[row.x];
  if (plan.has_positions != 0 && (row.y != 0 || row.x >= plan.cache_rows)) {
    atomicCompSwap(fault, 0u, plan.fault);
    return vec2(1, 0);
  }
  const uint at = row.x * plan.pairs + pair;
  return vec2(as_float(LOAD(cosines, STORED, at)), as_float(LOAD(sines, STORED, at)));
}

void main() {
  if (invocation_index() >= plan.count) return;
  const uint items = plan.head_size - plan.pairs;
  const uint head = invocation_index() / items, item = invocation_index() % items;
  uvec2 at = head * plan.head_size + uvec2(item, item + plan.pairs);
  if (item >= plan.pairs) {
    store(at.y, LOAD(xs, STORED, at.y));
    return;
  }
  if (plan.is_interleaved != 0) at = at.x + uvec2(item, item + 1);
  const vec2 angle = angle_of(head, item);
  const vec2 x = vec2(as_float(LOAD(xs, STORED, at.x)), as_float(LOAD(xs, STORED, at.y)));
  store(at.x, from_float(angle.x * x.x - angle.y * x.y));
  store(at.y, from_float(angle.y * x.x + angle.x * x.y));
}
