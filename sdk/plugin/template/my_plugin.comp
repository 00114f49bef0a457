#version 450
layout(local_size_x = 128) in;

layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Arguments {
  uint count;
  uint groups;  // A dispatch that read gl_NumWorkGroups could not be split.
  float factor;
};

void main() {
  const uint step = groups * gl_WorkGroupSize.x;
  for (uint i = gl_GlobalInvocationID.x; i < count; i += step) y[i] = factor * x[i];
}
