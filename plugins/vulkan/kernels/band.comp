#version 450
// MatrixBandPart, by gpu_band_plan.
#include "common.glsl"

layout(binding = 1) readonly buffer Source { uint source[]; };

layout(push_constant) uniform Plan {
  uint count, rows, columns, lower, upper;
} plan;

void main() {
  const uint i = invocation_index();
  if (i >= plan.count) return;
  const uint row = i / plan.columns % plan.rows, column = i % plan.columns;
  const bool is_kept = row <= column + plan.lower && column <= row + plan.upper;
  store(i, is_kept ? LOAD(source, STORED, i) : uvec2(0));
}
