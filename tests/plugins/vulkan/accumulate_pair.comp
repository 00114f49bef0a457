#version 450
// The op AccumulatePair of third_party.c.
layout(local_size_x = 64) in;

layout(binding = 0) buffer A { float a[]; };
layout(binding = 1) buffer B { float b[]; };
layout(binding = 2) readonly buffer X { float x[]; };

layout(push_constant) uniform Arguments {
  uvec3 strides;
  uint count;
  uint has_x;
  float amount;
};

void main() {
  const uint i = gl_GlobalInvocationID.x;
  if (i >= count) return;
  const float addend = has_x != 0 ? x[i * strides.z] : 0;
  a[i * strides.x] += addend + amount;
  b[i * strides.y] += addend - amount;
}
