#version 450
// Copies from operand 0 of the nest to operand 1, or writes zeros there.
#include "common.glsl"
#include "nest.glsl"

layout(binding = 1) readonly buffer Source { uint source[]; };

uvec2 load(uint index) {
  if (OPERATION == COPY_ZEROS) return uvec2(0);
  if (OPERATION == COPY_BYTES) return uvec2(source[index / 4] >> index % 4 * 8 & 0xffu, 0);
  return LOAD(source, STORED, index);
}

void main() {
  for (uint step = 0; step < ELEMENTS_PER_INVOCATION; step++) {
    const uint position =
        (group_index() * ELEMENTS_PER_INVOCATION + step) * GROUP_SIZE + gl_LocalInvocationID.x;
    if (position >= nest.count) break;
    const uvec3 at = nest_offsets(position, 0);
    store(at.y, load(at.x));
  }
}
