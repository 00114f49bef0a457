// Batches of [rows, depth] times [depth, columns], over the part of the depth that one pass takes.
// The shader that includes this defines, in terms of a uvec3 of (batch, row, column):
//   product               its sizes, as in product_constants of kernels/product.c
//   left_at, right_at     the operands' elements
//   is_gap                whether such an element of the left stands for no term at all
//   result_index          where an element of the result lies, and result_place, the inverse
//   left_runs_along_depth, right_runs_along_depth     which way the operands are contiguous

layout(binding = 3) readonly buffer Bias { uint biases[]; };

// Later passes add to what the earlier ones stored, and the last applies a fused epilogue.
void accumulate(uint index, uvec2 sum) {
  index += product.first_result;
  if (product.depth_begin > 0) sum = add(LOAD(result, INPUT, index), sum);
  if (product.depth_end == product.depth) {
    if (has(THEN_BIAS)) sum = add(sum, uvec2(biases[index % product.channels], 0));
    if (has(THEN_RELU)) sum = maximum(sum, number(0));
    if (has(THEN_AT_MOST_SIX)) sum = minimum(sum, number(6));
  }
  store(index, sum);
}

// For int64, and for results too narrow to fill a tile.
void multiply_untiled() {
  const uint index = invocation_index();
  if (index >= product.batches * product.rows * product.columns) return;
  const uvec3 place = result_place(index);
  uvec2 sum = uvec2(0);
  for (uint k = product.depth_begin; k < product.depth_end; k++) {
    const uvec2 left = left_at(place.x, place.y, k);
    if (!is_gap(left.x)) sum = add(sum, multiply(left, right_at(place.x, k, place.z)));
  }
  accumulate(index, sum);
}

const uint TILE_DEPTH = 16;
const uint QUADS = PRODUCT_TILE / 4;

// Each entry is four neighbouring rows, or columns, at one depth. The padding spreads the banks.
shared uvec4 left_tile[TILE_DEPTH][QUADS + 1];
shared uvec4 right_tile[TILE_DEPTH][QUADS + 1];

// The (depth, quad) that a slot loads, such that neighbouring slots read neighbouring memory.
uvec2 slot_place(uint slot, bool runs_along_depth) {
  return runs_along_depth ? uvec2(slot % TILE_DEPTH, slot / TILE_DEPTH)
                          : uvec2(slot / QUADS, slot % QUADS);
}

void load_tiles(uvec3 corner, uint first_k) {
  [[unroll]] for (uint turn = 0; turn < TILE_DEPTH * QUADS / GROUP_SIZE; turn++) {
    const uint slot = turn * GROUP_SIZE + gl_LocalInvocationID.x;
    const uvec2 l = slot_place(slot, left_runs_along_depth());
    const uvec2 r = slot_place(slot, right_runs_along_depth());
    // Clamping repeats the last row or column, whose extra results are never stored.
    const uvec4 rows = min(corner.y + 4 * l.y + uvec4(0, 1, 2, 3), product.rows - 1);
    const uvec4 columns = min(corner.z + 4 * r.y + uvec4(0, 1, 2, 3), product.columns - 1);
    uvec4 left = uvec4(0), right = uvec4(0);
    if (first_k + l.x < product.depth_end) {
      [[unroll]] for (int i = 0; i < 4; i++) left[i] = left_at(corner.x, rows[i], first_k + l.x).x;
    }
    if (first_k + r.x < product.depth_end) {
      [[unroll]] for (int i = 0; i < 4; i++) {
        right[i] = right_at(corner.x, first_k + r.x, columns[i]).x;
      }
    }
    left_tile[l.x][l.y] = left;
    right_tile[r.x][r.y] = right;
  }
}

uvec4 multiply_add(uint a, uvec4 b, uvec4 sum) {
  if (INPUT != DTYPE_FLOAT32) return a * b + sum;
  const vec4 total = uintBitsToFloat(a) * uintBitsToFloat(b) + uintBitsToFloat(sum);
  return is_gap(a) ? sum : floatBitsToUint(total);
}

// A group makes one square tile of the result, and an invocation 8 rows by 4 columns of it.
void multiply_tiled() {
  const uint across = divide_up(product.columns, PRODUCT_TILE);
  const uint down = divide_up(product.rows, PRODUCT_TILE), group = group_index();
  const uvec3 corner = uvec3(group / across / down, group / across % down * PRODUCT_TILE,
                             group % across * PRODUCT_TILE);
  if (corner.x >= product.batches) return;
  const uint column_quad = gl_LocalInvocationID.x % QUADS;
  const uint row_quad = gl_LocalInvocationID.x / QUADS * 2;
  uvec4 sums[8];
  [[unroll]] for (int i = 0; i < 8; i++) sums[i] = uvec4(0);
  for (uint first_k = product.depth_begin; first_k < product.depth_end; first_k += TILE_DEPTH) {
    load_tiles(corner, first_k);
    barrier();
    const uint steps = min(TILE_DEPTH, product.depth_end - first_k);
    for (uint k = 0; k < steps; k++) {
      const uvec4 upper = left_tile[k][row_quad], lower = left_tile[k][row_quad + 1];
      const uvec4 right = right_tile[k][column_quad];
      [[unroll]] for (int i = 0; i < 4; i++) {
        sums[i] = multiply_add(upper[i], right, sums[i]);
        sums[4 + i] = multiply_add(lower[i], right, sums[4 + i]);
      }
    }
    barrier();
  }
  const uvec3 first = corner + 4 * uvec3(0, row_quad, column_quad);
  for (uint j = 0; j < 4 && first.z + j < product.columns; j++) {
    [[unroll]] for (int i = 0; i < 8; i++) {
      if (first.y + i < product.rows) {
        accumulate(result_index(first + uvec3(0, i, j)), uvec2(sums[i][j], 0));
      }
    }
  }
}

void main() {
  if (has(UNTILED)) {
    multiply_untiled();
  } else {
    multiply_tiled();
  }
}
