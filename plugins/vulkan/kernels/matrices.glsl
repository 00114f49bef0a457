// The operands of a product of matrices whose batch axes broadcast, as product.glsl needs them.
#include "blocks.glsl"

MATRIX(lefts, 1)
MATRIX(rights, 2)

layout(push_constant) uniform Product {
  PRODUCT_FIELDS(uint);
  uvec4 batch_axes[BATCH_AXES];  // As in nest.glsl.
  uvec2 firsts;
} product;

uvec2 firsts;  // Of this invocation's two matrices.

void begin_product(uint batch, uint row, uint k, uint step) {
  const uint size = product.batch_axes[0].w;
  firsts = product.firsts + batch % size * product.batch_axes[0].xy +
           batch / size * product.batch_axes[1].xy;
}

void advance() {}

bool left_runs_along_depth() { return !has(TRANSPOSED_LEFT); }
bool right_runs_along_depth() { return has(TRANSPOSED_RIGHT); }
bool is_gap(uint left) { return false; }

uint left_index(uint row, uint k) {
  return firsts.x + (has(TRANSPOSED_LEFT) ? k * product.rows + row : row * product.depth + k);
}

uint right_index(uint k, uint column) {
  return firsts.y + (has(TRANSPOSED_RIGHT) ? column * product.depth + k : k * product.columns + column);
}

uvec2 left_at(uint row, uint k) {
  const uint index = left_index(row, k);
  return LOAD(lefts, STORED, index);
}

uvec2 right_at(uint k, uint column) {
  const uint index = right_index(k, column);
  return LOAD(rights, STORED, index);
}

Block left_block(uint row, uint k) {
  const int rows = int(product.rows - row), terms = int(product.depth_end - k);
  if (has(TRANSPOSED_LEFT)) return lefts_block(left_index(row, k), product.rows, terms, rows);
  return transposed(lefts_block(left_index(row, k), product.depth, rows, terms));
}

Block right_block(uint k, uint column) {
  const int columns = int(product.columns - column), terms = int(product.depth_end - k);
  if (!has(TRANSPOSED_RIGHT)) return rights_block(right_index(k, column), product.columns, terms, columns);
  return transposed(rights_block(right_index(k, column), product.depth, columns, terms));
}

uint result_channel(uvec3 place) { return place.z; }

uint result_index(uvec3 place) {
  return (place.x * product.rows + place.y) * product.columns + place.z;
}

uvec3 result_place(uint index) {
  const uint row = index / product.columns;
  return uvec3(row / product.rows, row % product.rows, index % product.columns);
}
