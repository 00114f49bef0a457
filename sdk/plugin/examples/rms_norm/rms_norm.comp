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
  float epsilon;
};

shared float sums[GROUP_SIZE];

void main() {
  const uint lane = gl_LocalInvocationID.x;
  for (uint row = gl_WorkGroupID.x; row < rows; row += gl_NumWorkGroups.x) {
    const uint first = row * width;
    float sum = 0;
    for (uint i = lane; i < width; i += GROUP_SIZE) sum += x[first + i] * x[first + i];
    sums[lane] = sum;
    barrier();
    for (uint lanes = GROUP_SIZE / 2; lanes > 0; lanes /= 2) {
      if (lane < lanes) sums[lane] += sums[lane + lanes];
      barrier();
    }
    const float scale = 1 / sqrt(sums[0] / float(width) + epsilon);
    barrier();  // The next row overwrites the sums.
    for (uint i = lane; i < width; i += GROUP_SIZE) y[first + i] = x[first + i] * scale * gamma[i];
  }
}
