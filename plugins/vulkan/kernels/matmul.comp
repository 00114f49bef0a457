#version 450
// Products of matrices whose batch axes broadcast.
#include "common.glsl"

layout(binding = 1) readonly buffer Left { uint lefts[]; };
layout(binding = 2) readonly buffer Right { uint rights[]; };

layout(push_constant) uniform Product {
  uint batches, rows, columns, depth, depth_begin, depth_end, first_result, channels;
  uvec4 batch_axes[BATCH_AXES];  // As in nest.glsl.
  uvec2 firsts;
} product;

uvec2 matrix_firsts(uint batch) {
  const uint size = product.batch_axes[0].w;
  return product.firsts + batch % size * product.batch_axes[0].xy +
         batch / size * product.batch_axes[1].xy;
}

bool left_runs_along_depth() { return !has(TRANSPOSED_LEFT); }
bool right_runs_along_depth() { return has(TRANSPOSED_RIGHT); }
bool is_gap(uint left) { return false; }

uvec2 left_at(uint batch, uint row, uint k) {
  const uint index = matrix_firsts(batch).x +
                     (has(TRANSPOSED_LEFT) ? k * product.rows + row : row * product.depth + k);
  return LOAD(lefts, INPUT, index);
}

uvec2 right_at(uint batch, uint k, uint column) {
  const uint index =
      matrix_firsts(batch).y +
      (has(TRANSPOSED_RIGHT) ? column * product.depth + k : k * product.columns + column);
  return LOAD(rights, INPUT, index);
}

uint result_index(uvec3 place) {
  return (place.x * product.rows + place.y) * product.columns + place.z;
}

uvec3 result_place(uint index) {
  const uint row = index / product.columns;
  return uvec3(row / product.rows, row % product.rows, index % product.columns);
}

#include "product.glsl"
