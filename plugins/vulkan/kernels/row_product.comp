#version 450
// Products of floats with too few rows for a tile. A group makes some columns of one row, and its
// invocations share the depth, so that there are enough loads in flight.
#include "common.glsl"
#include "matrices.glsl"
#include "epilogue.glsl"

const uint COLUMN_QUADS = ROW_PRODUCT_COLUMNS / 4;
const uint LANES = GROUP_SIZE / COLUMN_QUADS;

shared vec4 partials[COLUMN_QUADS][LANES + 1];

void main() {
  const uint across = divide_up(product.columns, ROW_PRODUCT_COLUMNS), row = group_index() / across;
  const uint self = gl_LocalInvocationID.x;
  const uint lane = right_runs_along_depth() ? self % LANES : self / COLUMN_QUADS;
  const uint quad = right_runs_along_depth() ? self / LANES : self % COLUMN_QUADS;
  const uvec3 place = uvec3(row / product.rows, row % product.rows,
                            group_index() % across * ROW_PRODUCT_COLUMNS + 4 * quad);
  if (place.x >= product.batches) return;
  begin_product(place.x, place.y, 0, 0);
  vec4 sums = vec4(0);
  for (uint k = product.depth_begin + 4 * lane; k < product.depth_end; k += 4 * LANES) {
    const vec4 left = uintBitsToFloat(lefts_run(left_index(place.y, k), int(product.depth_end - k)));
    const Block right = right_block(k, place.z);
    [[unroll]] for (int i = 0; i < 4; i++) sums += left[i] * uintBitsToFloat(right.at[i]);
  }
  partials[quad][lane] = sums;
  barrier();
  if (lane != 0) return;
  for (uint i = 1; i < LANES; i++) sums += partials[quad][i];
  for (uint j = 0; j < 4 && place.z + j < product.columns; j += UNIT) {
    store_sums(result_index(place) + j, floatBitsToUint(UNIT == 4 ? sums : vec4(sums[j])),
               terms_at(place.z + j));
  }
}
