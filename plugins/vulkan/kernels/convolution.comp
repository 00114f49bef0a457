#version 450
// A convolution as one product for each group of channels: target pixels by (tap, source channel),
// times the filter. The left matrix is never stored; tiles are filled straight from the images.
// BACKWARDS is the transposed convolution, whose source is the forward one's output.
#include "common.glsl"
#include "blocks.glsl"
#include "window.glsl"

MATRIX(images, 1)
MATRIX(weights, 2)

layout(push_constant) uniform Product {
  PRODUCT_FIELDS(uint);
  Window window;
} product;

#define WINDOW product.window

bool left_runs_along_depth() { return true; }
bool right_runs_along_depth() { return has(BACKWARDS); }

// The forward convolution's padding is zeros, but the transposed one has no terms there, nor between
// its strides. That differs under a weight that is not finite. One NaN's bits mark such a gap.
const uint GAP = ~0u;
bool has_gaps() { return has(BACKWARDS) && INPUT == DTYPE_FLOAT32; }
bool is_gap(uint left) { return has_gaps() && left == GAP; }

// A place along the depth is a tap's row and column, and a channel of the group. It moves by sums
// with carries, so that the loop over the depth divides nothing.
uvec3 split_depth(uint k) {
  const uint tap = k / product.group_channels;
  return uvec3(tap / WINDOW.size.y, tap % WINDOW.size.y, k % product.group_channels);
}

uvec3 moved(uvec3 place, uvec3 step) {
  place += step;
  if (place.z >= product.group_channels) place.yz += uvec2(1, -product.group_channels);
  if (place.y >= WINDOW.size.y) place.xy += uvec2(1, -WINDOW.size.y);
  return place;
}

// What an invocation works out once.
uint own_group;
uvec3 depth_place, depth_step, next_term;
uvec3 source_strides;      // Of a row, a column and a channel.
uvec2 stride_reciprocals;  // Times 2^32, rounded down.
// For its four rows: the source's position under the first tap, and the element that the offset of
// a tap counts from. A position before the image wraps round to one far beyond it.
uvec2 corners[4];
uint origins[4];

void begin_product(uint group, uint row, uint k, uint step) {
  own_group = group;
  depth_place = split_depth(k);
  depth_step = split_depth(step);
  next_term = split_depth(1);
  const uvec2 size = WINDOW.source_size;
  source_strides = has(CHANNELS_FIRST) ? uvec3(size.y, 1, size.x * size.y)
                                       : uvec3(uvec2(size.y, 1) * WINDOW.source_channels, 1);
  stride_reciprocals = ~0u / WINDOW.stride;
  [[unroll]] for (uint i = 0; i < 4; i++) {
    // Clamping repeats the last row, whose extra results are never stored.
    const uvec3 pixel = split_pixel(min(row + i, product.rows - 1), WINDOW.target_size);
    corners[i] = has(BACKWARDS) ? pixel.xy + WINDOW.padding : pixel.xy * WINDOW.stride - WINDOW.padding;
    origins[i] = element_index(uvec3(has(BACKWARDS) ? uvec2(0) : corners[i], pixel.z),
                               group * product.group_channels, size, WINDOW.source_channels);
  }
}

void advance() { depth_place = moved(depth_place, depth_step); }

// Whether the source has an element for one of the rows at this place, and if so its index.
bool find_source(uint row, uvec3 place, out uint index) {
  uvec2 steps = place.xy * WINDOW.dilation, position = corners[row] + steps;
  bool is_on_grid = true;
  if (has(BACKWARDS)) {
    const uvec2 spread = corners[row] - steps;
    uvec2 unused;
    umulExtended(spread, stride_reciprocals, position, unused);  // It is at most one too low.
    position += uvec2(greaterThanEqual(spread - position * WINDOW.stride, WINDOW.stride));
    is_on_grid = position * WINDOW.stride == spread;
    steps = position;
  }
  const uvec3 offsets = uvec3(steps, place.z) * source_strides;
  index = origins[row] + (offsets.x + offsets.y + offsets.z);
  return is_on_grid && all(lessThan(position, WINDOW.source_size));
}

uvec4 with_gaps(uvec4 elements, bool exists) {
  if (!has_gaps()) return elements;
  return exists ? mix(elements, uvec4(floatBitsToUint(NAN)), equal(elements, uvec4(GAP))) : uvec4(GAP);
}

uint source_at(uint row, uvec3 place, bool is_in_pass) {
  uint index, element = 0;
  const bool exists = find_source(row, place, index) && is_in_pass;
  if (exists) element = LOAD(images, IN_BLOCKS, index).x;
  return with_gaps(uvec4(element), exists).x;
}

uint weight_index(uint k, uvec3 place, uint column) {
  if (!has(BACKWARDS)) return k * WINDOW.target_channels + own_group * product.columns + column;
  const uint tap = place.x * WINDOW.size.y + place.y;
  return (tap * product.columns + column) * WINDOW.source_channels +
         own_group * product.group_channels + place.z;
}

uvec2 left_at(uint row, uint k) { return uvec2(source_at(0, depth_place, true), 0); }

uvec2 right_at(uint k, uint column) {
  const uint index = weight_index(k, depth_place, column);
  return LOAD(weights, STORED, index);
}

// With QUADS, four terms are neighbouring channels under one tap.
Block left_block(uint row, uint k) {
  Block block;
  if (UNIT == 4) {
    [[unroll]] for (uint i = 0; i < 4; i++) {
      uint index;
      const bool exists = find_source(i, depth_place, index) && k < product.depth_end;
      block.at[i] = with_gaps(images_run(index, int(exists)), exists);
    }
    return transposed(block);
  }
  uvec3 place = depth_place;
  [[unroll]] for (uint i = 0; i < 4; i++) {
    [[unroll]] for (uint j = 0; j < 4; j++) block.at[i][j] = source_at(j, place, k + i < product.depth_end);
    place = moved(place, next_term);
  }
  return block;
}

Block right_block(uint k, uint column) {
  const int columns = int(product.columns - column), terms = int(product.depth_end - k);
  const uint first = weight_index(k, depth_place, column);
  if (!has(BACKWARDS)) return weights_block(first, WINDOW.target_channels, terms, columns);
  if (UNIT == 4) return transposed(weights_block(first, WINDOW.source_channels, columns, terms));
  Block block;
  uvec3 place = depth_place;
  [[unroll]] for (int i = 0; i < 4; i++) {
    block.at[i] = uvec4(0);
    [[unroll]] for (int j = 0; j < 4; j++) {
      const uint index = weight_index(k + i, place, column + j);
      if (i < terms && j < columns) block.at[i][j] = LOAD(weights, IN_BLOCKS, index).x;
    }
    place = moved(place, next_term);
  }
  return block;
}

uint result_channel(uvec3 place) { return place.x * product.columns + place.z; }

uint result_index(uvec3 place) {
  const uint channel = result_channel(place);
  if (!has(CHANNELS_FIRST)) return place.y * WINDOW.target_channels + channel;
  return element_index(split_pixel(place.y, WINDOW.target_size), channel, WINDOW.target_size,
                       WINDOW.target_channels);
}

uvec3 result_place(uint index) {
  const uvec2 place = element_place(index, WINDOW.target_size, WINDOW.target_channels);
  return uvec3(place.y / product.columns, place.x, place.y % product.columns);
}

#include "product.glsl"
