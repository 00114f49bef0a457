#version 450
// OneHot, by gpu_one_hot_plan. STORED is the dtype of the indices.
#include "common.glsl"

layout(binding = 1) readonly buffer Indices { uint indices[]; };
layout(binding = 2) readonly buffer On { uint on_value[]; };
layout(binding = 3) readonly buffer Off { uint off_value[]; };

layout(push_constant) uniform Plan {
  uint count, depth, inner;
} plan;

void main() {
  const uint i = invocation_index(), row = i / plan.inner;
  if (i >= plan.count) return;
  const uint pick = row / plan.depth * plan.inner + i % plan.inner;
  const bool is_on = LOAD(indices, STORED, pick) == uvec2(row % plan.depth, 0);
  store(i, is_on ? LOAD(on_value, OUTPUT, 0u) : LOAD(off_value, OUTPUT, 0u));
}
