#version 450
// A convolution as one product for each group of channels: target pixels by (tap, source channel),
// times the filter. The left matrix is never stored; tiles are filled straight from the images.
// BACKWARDS is the transposed convolution, whose source is the forward one's output.
#include "common.glsl"
#include "window.glsl"

layout(binding = 1) readonly buffer Images { uint images[]; };
layout(binding = 2) readonly buffer Filter { uint weights[]; };

layout(push_constant) uniform Product {
  uint batches, rows, columns, depth, depth_begin, depth_end, first_result, channels;
  Window window;
  uint group_channels;  // Of the source.
} product;

#define WINDOW product.window

bool left_runs_along_depth() { return !has(CHANNELS_FIRST); }
bool right_runs_along_depth() { return has(BACKWARDS); }

// The forward convolution's padding is zeros, but the transposed one has no terms there, nor between
// its strides. That differs under a weight that is not finite. One NaN's bits mark such a gap.
const uint GAP = ~0u;
bool has_gaps() { return has(BACKWARDS) && INPUT == DTYPE_FLOAT32; }
bool is_gap(uint left) { return has_gaps() && left == GAP; }

uvec2 left_at(uint group, uint row, uint k) {
  const uint tap = k / product.group_channels;
  const uint channel = group * product.group_channels + k % product.group_channels;
  const uvec2 reach = uvec2(tap / WINDOW.size.y, tap % WINDOW.size.y) * WINDOW.dilation;
  const uvec2 outside = uvec2(has_gaps() ? GAP : 0, 0);
  uvec3 pixel = split_pixel(row, WINDOW.target_size);
  // A position before the image wraps round to one far beyond it.
  if (has(BACKWARDS)) {
    const uvec2 spread = pixel.xy + WINDOW.padding - reach;
    pixel.xy = spread / WINDOW.stride;
    if (pixel.xy * WINDOW.stride != spread) return outside;
  } else {
    pixel.xy = pixel.xy * WINDOW.stride + reach - WINDOW.padding;
  }
  if (any(greaterThanEqual(pixel.xy, WINDOW.source_size))) return outside;
  const uint index = element_index(pixel, channel, WINDOW.source_size, WINDOW.source_channels);
  const uint element = images[index];
  return uvec2(is_gap(element) ? floatBitsToUint(NAN) : element, 0);
}

uvec2 right_at(uint group, uint k, uint column) {
  if (!has(BACKWARDS)) {
    return uvec2(weights[k * WINDOW.target_channels + group * product.columns + column], 0);
  }
  const uint tap = k / product.group_channels;
  const uint channel = group * product.group_channels + k % product.group_channels;
  return uvec2(weights[(tap * product.columns + column) * WINDOW.source_channels + channel], 0);
}

uint result_index(uvec3 place) {
  const uint channel = place.x * product.columns + place.z;
  if (!has(CHANNELS_FIRST)) return place.y * WINDOW.target_channels + channel;
  return element_index(split_pixel(place.y, WINDOW.target_size), channel, WINDOW.target_size,
                       WINDOW.target_channels);
}

uvec3 result_place(uint index) {
  const uvec2 place = element_place(index, WINDOW.target_size, WINDOW.target_channels);
  return uvec3(place.y / product.columns, place.x, place.y % product.columns);
}

#include "product.glsl"
