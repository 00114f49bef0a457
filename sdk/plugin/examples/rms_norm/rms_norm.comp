#version 450
// One work group for each row.
const uint GROUP_SIZE = 64;
layout(local_size_x = GROUP_SIZE) in;

layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer Gamma { float gamma[]; };
layout(binding = 2) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Arguments {
  uint rows;
  uint width;
  uint groups;  // A dispatch that read gl_NumWorkGroups could not be split.
  float epsilon;
};

shared float shares[GROUP_SIZE];

// The sum, or the largest, of every lane's share.
float combine(float share, bool sums) {
  const uint lane = gl_LocalInvocationID.x;
  barrier();  // The last result has been read.
  shares[lane] = share;
  barrier();
  for (uint lanes = GROUP_SIZE / 2; lanes > 0; lanes /= 2) {
    if (lane < lanes) {
      const float other = shares[lane + lanes];
      shares[lane] = sums ? shares[lane] + other : max(shares[lane], other);
    }
    barrier();
  }
  return shares[0];
}

void main() {
  const uint lane = gl_LocalInvocationID.x;
  for (uint row = gl_WorkGroupID.x; row < rows; row += groups) {
    const uint first = row * width;
    float largest = sqrt(epsilon);
    for (uint i = lane; i < width; i += GROUP_SIZE) largest = max(largest, abs(x[first + i]));
    // This power of two brings the largest near one, so that no square overflows.
    const uint exponent = min(floatBitsToUint(combine(largest, false)) >> 23 & 255, 253);
    const float unit = uintBitsToFloat(254 - exponent << 23);
    precise float sum = 0;
    for (uint i = lane; i < width; i += GROUP_SIZE) {
      const float scaled = x[first + i] * unit;
      sum += scaled * scaled;
    }
    precise float scale = inversesqrt(combine(sum, true) / float(width) + epsilon * unit * unit);
    for (uint i = lane; i < width; i += GROUP_SIZE) {
      precise float value = x[first + i] * unit * scale * gamma[i];
      y[first + i] = value;
    }
  }
}
