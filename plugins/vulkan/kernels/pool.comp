#version 450
// REDUCE_MAX or REDUCE_MEAN of each window, over the taps that one pass takes. Padding does not count.
#include "common.glsl"
#include "window.glsl"

layout(binding = 1) readonly buffer Images { uint images[]; };

layout(push_constant) uniform Pool {
  Window window;
  uint count;
  uint tap_begin;
  uint tap_end;
} pool;

#define WINDOW pool.window

// For REDUCE_MAX, the lowest finite value.
uvec2 initial() {
  if (OPERATION == REDUCE_MEAN) return uvec2(0);
  if (STORED == DTYPE_FLOAT16) return from_float(-65504.0);
  if (STORED == DTYPE_BFLOAT16) return uvec2(0xff7f0000u, 0);
  return INPUT == DTYPE_FLOAT32 ? uvec2(0xff7fffffu, 0) : lowest();
}

void main() {
  const uint i = invocation_index();
  if (i >= pool.count) return;
  const uvec2 place = element_place(i, WINDOW.target_size, WINDOW.target_channels);
  const uvec3 pixel = split_pixel(place.x, WINDOW.target_size);
  const ivec2 corner = ivec2(pixel.xy * WINDOW.stride - WINDOW.padding);
  const ivec2 first = max(corner, 0);
  const uvec2 area = max(min(corner + ivec2(WINDOW.size), ivec2(WINDOW.source_size)) - first, 0);
  const uint taps = area.x * area.y;
  if (pool.tap_begin > 0 && pool.tap_begin >= taps) return;
  uvec2 total = initial();
  for (uint tap = pool.tap_begin; tap < min(taps, pool.tap_end); tap++) {
    const uvec3 at = uvec3(first + uvec2(tap / area.y, tap % area.y), pixel.z);
    const uint index = element_index(at, place.y, WINDOW.source_size, WINDOW.source_channels);
    const uvec2 x = LOAD(images, STORED, index);
    total = OPERATION == REDUCE_MEAN ? add(total, x) : (is_less(total, x) ? x : total);
  }
  if (pool.tap_begin > 0) {
    const uvec2 earlier = LOAD(result, OUTPUT, i);
    total = OPERATION == REDUCE_MEAN ? add(earlier, total) : maximum(earlier, total);
  }
  if (OPERATION == REDUCE_MEAN && taps <= pool.tap_end) {
    total = from_float(quotient(as_float(total), taps));
  }
  store(i, total);
}
