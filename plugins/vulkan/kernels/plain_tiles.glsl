// The tiles of product.glsl, multiplied by each invocation for its own eight rows and four columns.

// Each entry is four neighbouring rows, or columns, at one depth. The padding spreads the banks.
shared uvec4 tiles[2][PRODUCT_TILE_DEPTH][SIDE_QUADS + 1];

uvec4 own_sums[8];

void put_block(uint side, uint term, uint quad, Block block) {
  [[unroll]] for (uint i = 0; i < 4; i++) tiles[side][term + i][quad] = block.at[i];
}

void clear_sums() {
  [[unroll]] for (int i = 0; i < 8; i++) own_sums[i] = uvec4(0);
}

uvec4 multiply_add(uint a, uvec4 b, uvec4 sum) {
  if (INPUT != DTYPE_FLOAT32) return a * b + sum;
  const vec4 total = uintBitsToFloat(a) * uintBitsToFloat(b) + uintBitsToFloat(sum);
  return is_gap(a) ? sum : floatBitsToUint(total);
}

void add_tiles(uint terms) {
  const uint row_quad = gl_LocalInvocationID.x / SIDE_QUADS * 2;
  for (uint k = 0; k < terms; k++) {
    const uvec4 upper = tiles[0][k][row_quad], lower = tiles[0][k][row_quad + 1];
    const uvec4 right = tiles[1][k][gl_LocalInvocationID.x % SIDE_QUADS];
    [[unroll]] for (int i = 0; i < 4; i++) {
      own_sums[i] = multiply_add(upper[i], right, own_sums[i]);
      own_sums[4 + i] = multiply_add(lower[i], right, own_sums[4 + i]);
    }
  }
}

void end_sums() {}

uvec4 sums_at(uint row) { return own_sums[row]; }
