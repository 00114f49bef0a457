// The product of a few rows with a wide B that is read once, where it lies. It needs 32 registers.
#ifndef PLUGINS_CPU_VECTOR_TALL_TILE_H_
#define PLUGINS_CPU_VECTOR_TALL_TILE_H_

#include "plugins/cpu/common/gemm.h"
#include "plugins/cpu/vector/simd.h"

// Each row of B is in a page of its own, where the processor sees no stream to follow. Rows a
// power of two apart would push each other out of the L1 cache, so they are prefetched into L2.
enum { TALL_AHEAD_BYTES = 256, SECOND_CACHE = 2 };

typedef real tall_factors[GEMM_TALL_ROWS][GEMM_TALL_DEPTH];

// `columns` fill `vectors`, the last of them perhaps in part.
SIMD_INLINE void multiply_strip(const gemm_tile *tile, tall_factors a, const real *b,
                                int64_t stride, int64_t first, int64_t columns, int64_t ahead,
                                int rows, int vectors) {
  vec sums[GEMM_TALL_ROWS][GEMM_TILE_VECTORS];
  UNROLLED for (int r = 0; r < rows; r++) {
    UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = vec_splat(0);
  }
  const int64_t depth = tile->runs->length;
  _Pragma("GCC unroll 2") for (int64_t k = 0; k < depth; k++) {
    vec row[GEMM_TILE_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) {
      __builtin_prefetch(address_at(b + k * stride + v * LANES, ahead), 0, SECOND_CACHE);
      row[v] = vec_load_up_to(b + k * stride + v * LANES, columns - v * LANES);
    }
    UNROLLED for (int r = 0; r < rows; r++) {
      const vec factor = vec_splat(a[r][k]);
      UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = vec_fma(factor, row[v], sums[r][v]);
    }
  }
  UNROLLED for (int r = 0; r < rows; r++) {
    UNROLLED for (int v = 0; v < vectors; v++) {
      if (r >= tile->rows) continue;
      real *c = (real *)tile->c[r] + first + v * LANES;
      if (tile->accumulates) sums[r][v] += vec_load_up_to(c, columns - v * LANES);
      vec_store_up_to(c, sums[r][v], columns - v * LANES);
    }
  }
}

SIMD_INLINE void multiply_strips(const gemm_tile *tile, const real *b, int64_t stride,
                                 int64_t first, int64_t columns, int rows, int vectors) {
  const int64_t depth = tile->runs->length, size = sizeof(real), width = vectors * LANES;
  tall_factors a;
  for (int r = 0; r < rows; r++) {
    const real *row = (const real *)tile->a[r < tile->rows ? r : 0] + tile->runs->offset;
    memcpy(a[r], row, (size_t)(depth * size));
  }
  int64_t j = 0;
  for (; j + width <= columns; j += width) {
    // Past the last columns come the first of the next block of the depth.
    const bool is_near_end = (columns - j) * size <= TALL_AHEAD_BYTES;
    const int64_t ahead = TALL_AHEAD_BYTES + (is_near_end ? depth * stride - columns : 0) * size;
    multiply_strip(tile, a, b + j, stride, first + j, width, ahead, rows, vectors);
  }
  for (; j < columns; j += LANES) {
    multiply_strip(tile, a, b + j, stride, first + j, columns - j, (depth * stride - j) * size,
                   rows, 1);
  }
}

// Each height has as many sums as the registers hold.
static void tall_tile(const gemm_tile *tile, const void *panel, int64_t panel_stride, int64_t first,
                      int64_t columns) {
  if (tile->rows <= 4) {
    multiply_strips(tile, panel, panel_stride, first, columns, 4, 4);
  } else if (tile->rows <= 8) {
    multiply_strips(tile, panel, panel_stride, first, columns, 8, 3);
  } else {
    multiply_strips(tile, panel, panel_stride, first, columns, GEMM_TALL_ROWS, 2);
  }
}

#endif  // PLUGINS_CPU_VECTOR_TALL_TILE_H_
