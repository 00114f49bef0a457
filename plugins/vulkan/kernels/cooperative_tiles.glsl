// The tiles of product.glsl for float16, multiplied as cooperative matrices with float32 sums. Each
// subgroup makes DOWN by ACROSS matrices of the result.

// The device's shape of product: M by K, times K by N.
layout(constant_id = 8) const uint M = 16;
layout(constant_id = 9) const uint N = 16;
layout(constant_id = 10) const uint K = 16;
layout(constant_id = 11) const uint DOWN = 2;
layout(constant_id = 12) const uint ACROSS = 2;

// The padding spreads the banks, and keeps each line aligned to 16 bytes.
const uint LINE_WORDS = PRODUCT_TILE / 2 + 4;
const uint SUM_LINE = PRODUCT_TILE + 4;

// For each operand and term, a line of its rows or columns, two to a word.
shared uint tiles[2 * PRODUCT_TILE_DEPTH * LINE_WORDS];
// Which invocation holds which element of a matrix is the device's secret, so they meet here.
shared float tile_sums[PRODUCT_TILE * SUM_LINE];

#define MATRIX_OF(type, rows, columns, use) coopmat<type, gl_ScopeSubgroup, rows, columns, use>
#define SUMS MATRIX_OF(float, M, N, gl_MatrixUseAccumulator)

SUMS own_sums[DOWN * ACROSS];

uint line_start(uint side, uint term) { return (side * PRODUCT_TILE_DEPTH + term) * LINE_WORDS; }

// The subgroup's first row and column.
uvec2 own_corner() {
  const uint abreast = PRODUCT_TILE / (ACROSS * N);
  return uvec2(gl_SubgroupID / abreast * DOWN * M, gl_SubgroupID % abreast * ACROSS * N);
}

void put_block(uint side, uint term, uint quad, Block block) {
  [[unroll]] for (uint i = 0; i < 4; i++) {
    const uvec2 words = block.at[i].xz | block.at[i].yw << 16;
    tiles[line_start(side, term + i) + 2 * quad] = words.x;
    tiles[line_start(side, term + i) + 2 * quad + 1] = words.y;
  }
}

void clear_sums() {
  [[unroll]] for (uint i = 0; i < DOWN * ACROSS; i++) own_sums[i] = SUMS(0.0);
}

// The terms after the last are zeros.
void add_tiles(uint terms) {
  const uvec2 corner = own_corner();
  for (uint k = 0; k < terms; k += K) {
    MATRIX_OF(float16_t, K, N, gl_MatrixUseB) right[ACROSS];
    [[unroll]] for (uint j = 0; j < ACROSS; j++) {
      coopMatLoad(right[j], tiles, line_start(1, k) + (corner.y + j * N) / 2, LINE_WORDS,
                  gl_CooperativeMatrixLayoutRowMajor);
    }
    [[unroll]] for (uint i = 0; i < DOWN; i++) {
      MATRIX_OF(float16_t, M, K, gl_MatrixUseA) left;
      coopMatLoad(left, tiles, line_start(0, k) + (corner.x + i * M) / 2, LINE_WORDS,
                  gl_CooperativeMatrixLayoutColumnMajor);
      [[unroll]] for (uint j = 0; j < ACROSS; j++) {
        own_sums[i * ACROSS + j] = coopMatMulAdd(left, right[j], own_sums[i * ACROSS + j]);
      }
    }
  }
}

void end_sums() {
  [[unroll]] for (uint i = 0; i < DOWN * ACROSS; i++) {
    const uvec2 at = own_corner() + uvec2(i / ACROSS * M, i % ACROSS * N);
    coopMatStore(own_sums[i], tile_sums, at.x * SUM_LINE + at.y, SUM_LINE,
                 gl_CooperativeMatrixLayoutRowMajor);
  }
  barrier();
}

uvec4 sums_at(uint row) {
  const uint self = gl_LocalInvocationID.x;
  const uint at = (self / SIDE_QUADS * 8 + row) * SUM_LINE + self % SIDE_QUADS * 4;
  return floatBitsToUint(vec4(tile_sums[at], tile_sums[at + 1], tile_sums[at + 2], tile_sums[at + 3]));
}
