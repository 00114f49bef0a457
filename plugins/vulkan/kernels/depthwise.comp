#version 450
// An NHWC convolution of floats in which each channel comes from one channel of the source. An
// invocation makes a unit of channels for some neighbouring pixels, which share their weights.
#include "common.glsl"
#include "window.glsl"

OPERAND(images, 1);
OPERAND(weights, 2);

layout(push_constant) uniform Product {
  PRODUCT_FIELDS(uint);
  Window window;
} product;

#include "epilogue.glsl"

#define WINDOW product.window

void main() {
  const uint units = WINDOW.target_channels / UNIT, run = invocation_index() / units;
  const uint channel = invocation_index() % units * UNIT;
  const uint width = WINDOW.target_size.y, runs = divide_up(width, DEPTHWISE_PIXELS);
  const uint first_pixel = run / runs * width + run % runs * DEPTHWISE_PIXELS;
  if (first_pixel >= product.rows) return;
  const uvec3 pixel = split_pixel(first_pixel, WINDOW.target_size);
  // A position before the image wraps round to one far beyond it.
  const uvec2 corner = pixel.xy * WINDOW.stride - WINDOW.padding;
  const uvec4 columns = corner.y + uvec4(0, 1, 2, 3) * WINDOW.stride.y;
  const uint source_channel = UNIT == 4 ? channel : channel / product.columns;
  const uint pixel_step = WINDOW.stride.y * WINDOW.source_channels;
  vec4 sums[DEPTHWISE_PIXELS];
  [[unroll]] for (int i = 0; i < DEPTHWISE_PIXELS; i++) sums[i] = vec4(0);
  uint tap = channel;
  for (uint down = 0; down < WINDOW.size.x; down++) {
    const uint row = corner.x + down * WINDOW.dilation.x;
    const uint row_width = row < WINDOW.source_size.x ? WINDOW.source_size.y : 0;
    uint first = element_index(uvec3(row, corner.y, pixel.z), source_channel, WINDOW.source_size,
                               WINDOW.source_channels);
    for (uint across = 0; across < WINDOW.size.y; across++) {
      const vec4 weight = LOAD_FLOATS(weights, STORED, tap);
      [[unroll]] for (int i = 0; i < DEPTHWISE_PIXELS; i++) {
        // Padding is zeros, which matters under an infinite weight.
        vec4 x = vec4(0);
        const uint index = first + i * pixel_step;
        if (columns[i] + across * WINDOW.dilation.y < row_width) x = LOAD_FLOATS(images, STORED, index);
        sums[i] += x * weight;
      }
      first += WINDOW.dilation.y * WINDOW.source_channels;
      tap += WINDOW.target_channels;
    }
  }
  const Terms found = terms_at(channel);
  [[unroll]] for (int i = 0; i < DEPTHWISE_PIXELS; i++) {
    if (pixel.y + i >= width) break;
    store_sums((first_pixel + i) * WINDOW.target_channels + channel, floatBitsToUint(sums[i]), found);
  }
}
