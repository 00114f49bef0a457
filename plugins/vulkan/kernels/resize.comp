#version 450
// Samples NHWC images where opdock/sdk/resize.h does, with the same float32 arithmetic.
#include "common.glsl"

layout(binding = 1) readonly buffer Images { uint images[]; };

// Pairs are a height and a width.
layout(push_constant) uniform Resize {
  uvec2 input_size;
  uvec2 output_size;
  vec2 scale;
  float offset;
  uint rounds;  // The nearest pixel is found by rounding, not by truncating.
  uint channels;
  uint count;
} resize;

uvec2 pixel_at(uint image, vec2 position, uint channel) {
  const uvec2 at = min(uvec2(max(position, 0)), resize.input_size - 1);
  const uint pixel = (image * resize.input_size.x + at.x) * resize.input_size.y + at.y;
  return LOAD(images, STORED, pixel * resize.channels + channel);
}

float real_at(uint image, vec2 position, uint channel) {
  const uvec2 value = pixel_at(image, position, channel);
  return INPUT == DTYPE_FLOAT32 ? as_float(value) : int64_to_float(value);
}

float blend(float from, float to, float weight) {
  precise float value = from + (to - from) * weight;
  return value;
}

void main() {
  const uint i = invocation_index();
  if (i >= resize.count) return;
  const uint channel = i % resize.channels, pixel = i / resize.channels;
  const uint row = pixel / resize.output_size.y, image = row / resize.output_size.x;
  const vec2 target = vec2(row % resize.output_size.x, pixel % resize.output_size.y);
  precise vec2 position = (target + resize.offset) * resize.scale;
  if (OPERATION == RESIZE_BILINEAR) position -= resize.offset;
  precise vec2 lower = floor(position), upper = ceil(position), weight = position - lower;
  if (OPERATION == RESIZE_NEAREST) {
    store(i, pixel_at(image, resize.rounds != 0 ? lower + step(0.5, weight) : lower, channel));
    return;
  }
  const float top = blend(real_at(image, lower, channel),
                          real_at(image, vec2(lower.x, upper.y), channel), weight.y);
  const float bottom = blend(real_at(image, vec2(upper.x, lower.y), channel),
                             real_at(image, upper, channel), weight.y);
  store(i, from_float(blend(top, bottom, weight.x)));
}
