#version 450
// COPY_ELEMENTS from operand 0 of the nest to operand 1, or COPY_ZEROS.
#include "common.glsl"
#include "nest.glsl"

layout(binding = 1) readonly buffer Source { uint source[]; };

void main() {
  for (uint step = 0; step < ELEMENTS_PER_INVOCATION; step++) {
    const uint position = nest_position(step);
    if (position >= nest.count) break;
    const uvec3 at = nest_offsets(position, 0);
    store(at.y, OPERATION == COPY_ZEROS ? uvec2(0) : LOAD(source, INPUT, at.x));
  }
}
