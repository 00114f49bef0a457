#version 450
// Writes to the target those bytes of `after` that differ from `before`, and no others.
#include "arguments.h"

layout(local_size_x = GROUP_SIZE) in;

layout(binding = 0) buffer Target { uint target[]; };
layout(binding = 1) readonly buffer Before { uint before[]; };
layout(binding = 2) readonly buffer After { uint after[]; };

layout(push_constant) uniform Bytes {
  uint first;  // In the target.
  uint count;
} bytes;

void main() {
  const uint word = gl_GlobalInvocationID.x;
  for (uint i = 4 * word; i < min(4 * word + 4, bytes.count); i++) {
    const uint value = after[word] >> i % 4 * 8 & 0xffu;
    if (value == (before[word] >> i % 4 * 8 & 0xffu)) continue;
    const uint at = bytes.first + i, shift = at % 4 * 8;
    atomicAnd(target[at / 4], ~(0xffu << shift));
    atomicOr(target[at / 4], value << shift);
  }
}
