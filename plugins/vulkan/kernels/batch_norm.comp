#version 450
// Normalises [outer, channels, inner] by the statistics of each channel.
#include "common.glsl"

layout(binding = 1) readonly buffer X { uint xs[]; };
layout(binding = 2) readonly buffer Scale { float scales[]; };
layout(binding = 3) readonly buffer Offset { float offsets[]; };
layout(binding = 4) readonly buffer Mean { float means[]; };
layout(binding = 5) readonly buffer Variance { float variances[]; };

layout(push_constant) uniform Batch {
  uint count;
  uint channels;
  uint inner;
  float epsilon;
} batch;

void main() {
  const uint i = invocation_index();
  if (i >= batch.count) return;
  const uint channel = i / batch.inner % batch.channels;
  const float factor = quotient(scales[channel], square_root(variances[channel] + batch.epsilon));
  precise float value = (as_float(LOAD(xs, STORED, i)) - means[channel]) * factor + offsets[channel];
  store(i, from_float(value));
}
