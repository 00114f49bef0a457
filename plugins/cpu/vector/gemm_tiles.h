// The innermost loops of the matrix product; common/gemm.h describes the whole.
#ifndef PLUGINS_CPU_VECTOR_GEMM_TILES_H_
#define PLUGINS_CPU_VECTOR_GEMM_TILES_H_

#include "plugins/cpu/common/gemm.h"
#include "plugins/cpu/vector/finish_vector.h"
#include "plugins/cpu/vector/transpose_matrix.h"

// Weights come from memory for the first rows, and the processor looks no further than a page.
enum { PANEL_AHEAD_BYTES = 1024 };

// A tile with fewer than `rows` rows computes its first row again, and drops the result.
SIMD_INLINE void load_row_pointers(const gemm_tile *tile, int rows, int64_t real_rows,
                                   int64_t offset, const real **a) {
  UNROLLED for (int r = 0; r < rows; r++) a[r] =
      (const real *)tile->a[r < real_rows ? r : 0] + offset;
}

SIMD_INLINE void multiply_panel(const gemm_tile *tile, const real *panel, int64_t panel_stride,
                                int64_t first, int64_t columns, int rows, int64_t real_rows,
                                int vectors) {
  vec sums[GEMM_TILE_ROWS][GEMM_TILE_VECTORS];
  const bool has_residual = HAS_FINISH(tile->finish) && tile->finish->residual;
  UNROLLED for (int r = 0; r < rows; r++) {
    UNROLLED for (int v = 0; v < vectors; v++) {
      sums[r][v] = vec_splat(0);
      if (r >= real_rows || v * VECTOR_BYTES % CACHE_LINE != 0) continue;
      prefetch_at((real *)tile->c[r] + first + v * LANES, tile->c_ahead);
      if (has_residual)
        prefetch_at((real *)tile->c[r] + first + v * LANES, residual_distance(tile->finish));
    }
  }
  for (int64_t run = 0, panel_offset = 0; run < tile->run_count; run++) {
    const real *a[GEMM_TILE_ROWS];
    load_row_pointers(tile, rows, real_rows, tile->runs[run].offset, a);
    const int64_t length = tile->runs[run].length;
    _Pragma("GCC unroll 4") for (int64_t k = 0; k < length; k++, panel_offset += panel_stride) {
      vec b[GEMM_TILE_VECTORS];
      UNROLLED for (int line = 0; line < vectors * VECTOR_BYTES; line += CACHE_LINE)
          prefetch_at(panel + panel_offset, PANEL_AHEAD_BYTES + line);
      UNROLLED for (int v = 0; v < vectors; v++) b[v] = vec_load(panel + panel_offset + v * LANES);
      UNROLLED for (int r = 0; r < rows; r++) {
        const vec factor = vec_splat(a[r][k]);
        UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = vec_fma(factor, b[v], sums[r][v]);
      }
    }
  }
  const bool accumulates = tile->accumulates;
  void *const *c_rows = tile->c;
  const finish *epilogue = tile->finish;
  const int64_t channel = tile->first_channel + first;
  UNROLLED for (int v = 0; v < vectors; v++) {
    const int64_t count = v + 1 < vectors ? LANES : columns - v * LANES;
    UNROLLED for (int r = 0; r < rows; r++) {
      if (accumulates && r < real_rows)
        sums[r][v] += vec_load_up_to((real *)c_rows[r] + first + v * LANES, count);
    }
    if (HAS_FINISH(epilogue)) {
      const vector_finish terms = finish_at(epilogue, channel + v * LANES, count);
      UNROLLED for (int r = 0; r < rows; r++) {
        if (r < real_rows)
          store_finished(&terms, (real *)c_rows[r] + first + v * LANES, sums[r][v], count);
      }
    } else {
      UNROLLED for (int r = 0; r < rows; r++) {
        if (r < real_rows)
          vec_store_up_to((real *)c_rows[r] + first + v * LANES, sums[r][v], count);
      }
    }
  }
}

#define DEFINE_PANEL_TILE(height, vectors)                                                  \
  static void panel_tile_##height##x##vectors(const gemm_tile *tile, const void *panel,     \
                                              int64_t panel_stride, int64_t first,          \
                                              int64_t columns) {                            \
    multiply_panel(tile, panel, panel_stride, first, columns, height, tile->rows, vectors); \
  }
#define DEFINE_PANEL_TILES(vectors) \
  DEFINE_PANEL_TILE(1, vectors)     \
  DEFINE_PANEL_TILE(2, vectors) DEFINE_PANEL_TILE(4, vectors) DEFINE_PANEL_TILE(6, vectors)
#define PANEL_TILES(vectors) \
  {panel_tile_1x##vectors, panel_tile_2x##vectors, panel_tile_4x##vectors, panel_tile_6x##vectors},

#if VECTOR_BYTES == 64
#define FOR_EACH_TILE_WIDTH(X) X(1) X(2) X(3) X(4)
#else
#define FOR_EACH_TILE_WIDTH(X) X(1) X(2)
#endif

FOR_EACH_TILE_WIDTH(DEFINE_PANEL_TILES)

static void panel_tile(const gemm_tile *tile, const void *panel, int64_t panel_stride,
                       int64_t first, int64_t columns) {
  static const gemm_tile_fn tiles[GEMM_TILE_VECTORS][4] = {FOR_EACH_TILE_WIDTH(PANEL_TILES)};
  const int64_t height = tile->rows == 1 ? 0 : (tile->rows + 1) / 2;
  tiles[(columns - 1) / LANES][height](tile, panel, panel_stride, first, columns);
}

static void whole_tiles(const gemm_tile *tile, const void *panel, int64_t panel_stride,
                        int64_t step, int64_t first, int64_t count) {
  enum { WIDTH = GEMM_TILE_VECTORS * LANES };
  for (int64_t i = 0; i < count; i++) {
    multiply_panel(tile, (const real *)panel + i * step, panel_stride, first + i * WIDTH, WIDTH,
                   GEMM_TILE_ROWS, GEMM_TILE_ROWS, GEMM_TILE_VECTORS);
  }
}

SIMD_INLINE void row_step(int64_t j, int64_t count, const vec *factors, const real *b,
                          int64_t stride, int depth, real *c) {
  vec sum = factors[0] * vec_load_up_to(b + j, count);
  UNROLLED for (int k = 1; k < depth; k++) sum =
      vec_fma(factors[k], vec_load_up_to(b + k * stride + j, count), sum);
  vec_store_up_to(c + j, vec_load_up_to(c + j, count) + sum, count);
}

// Reads B from quarters of its depth at once, which memory serves faster than one stream.
static void row_tile(const gemm_tile *tile, const void *panel, int64_t panel_stride, int64_t first,
                     int64_t columns) {
  enum { STREAMS = 4 };
  const real *a = (const real *)tile->a[0] + tile->runs->offset;
  const real *b = panel;
  real *c = (real *)tile->c[0] + first;
  if (!tile->accumulates) memset(c, 0, (size_t)columns * sizeof *c);
  const int64_t part = tile->runs->length / STREAMS;
  vec factors[STREAMS];
  for (int64_t k = 0; k < part; k++) {
    UNROLLED for (int s = 0; s < STREAMS; s++) factors[s] = vec_splat(a[k + s * part]);
    FOR_EACH_VECTOR(columns, row_step, factors, b + k * panel_stride, part * panel_stride, STREAMS,
                    c);
  }
  for (int64_t k = STREAMS * part; k < tile->runs->length; k++) {
    factors[0] = vec_splat(a[k]);
    FOR_EACH_VECTOR(columns, row_step, factors, b + k * panel_stride, 0, 1, c);
  }
}

SIMD_INLINE void dot_step(int64_t k, int64_t count, const real *const *a, const real *column,
                          int rows, vec *sums) {
  const vec b = vec_load_up_to(column + k, count);
  UNROLLED for (int r = 0; r < rows; r++) sums[r] =
      vec_fma(vec_load_up_to(a[r] + k, count), b, sums[r]);
}

SIMD_INLINE void multiply_column(const gemm_tile *tile, const real *column, int64_t first,
                                 int rows) {
  vec sums[GEMM_TILE_ROWS];
  UNROLLED for (int r = 0; r < rows; r++) sums[r] = vec_splat(0);
  for (int64_t run = 0; run < tile->run_count; run++) {
    const real *a[GEMM_TILE_ROWS];
    load_row_pointers(tile, rows, tile->rows, tile->runs[run].offset, a);
    const int64_t length = tile->runs[run].length;
    FOR_EACH_VECTOR(length, dot_step, a, column, rows, sums);
    column += length;
  }
  UNROLLED for (int r = 0; r < rows; r++) {
    if (r >= tile->rows) break;
    real *c = (real *)tile->c[r] + first;
    const real sum = vec_fold(sums[r], vec_add);
    *c = tile->accumulates ? *c + sum : sum;
  }
}

static void dot_tile(const gemm_tile *tile, const void *panel, int64_t panel_stride, int64_t first,
                     int64_t columns) {
  (void)panel_stride, (void)columns;
  if (tile->rows == 1) {
    multiply_column(tile, panel, first, 1);
  } else {
    multiply_column(tile, panel, first, GEMM_TILE_ROWS);
  }
}

SIMD_INLINE void copy_step(int64_t i, int64_t count, const real *source, real *target) {
  vec_store_up_to(target + i, vec_load_up_to(source + i, count), count);
}

static void copy_matrix(const void *source_data, int64_t row_stride, int64_t column_stride,
                        int64_t rows, int64_t columns, void *target_data, int64_t target_stride) {
  if (row_stride == 1 && column_stride != 1) {
    transpose_matrix(source_data, column_stride, columns, rows, target_data, target_stride);
    return;
  }
  for (int64_t r = 0; r < rows; r++) {
    const real *source = (const real *)source_data + r * row_stride;
    real *target = (real *)target_data + r * target_stride;
    if (column_stride == 1 && columns > 1) {
      FOR_EACH_VECTOR(columns, copy_step, source, target);
    } else {
      for (int64_t c = 0; c < columns; c++) target[c] = source[c * column_stride];
    }
  }
}

static void pack_rows(const void *source_data, int64_t row_stride, int64_t rows, void *panel,
                      int64_t step, int64_t count) {
  enum { WIDTH = GEMM_TILE_VECTORS * LANES, STREAMS = 8 };
  for (int64_t row = 0; row < rows; row += STREAMS) {
    const int64_t height = min_int(STREAMS, rows - row);
    for (int64_t i = 0; i < count; i++) {
      const real *source = (const real *)source_data + row * row_stride + i * WIDTH;
      real *target = (real *)panel + i * step + row * WIDTH;
      for (int64_t r = 0; r < height; r++, source += row_stride, target += WIDTH) {
        prefetch_at(source, STREAMS * row_stride * (int64_t)sizeof(real));
        UNROLLED for (int v = 0; v < GEMM_TILE_VECTORS; v++)
            vec_store(target + v * LANES, vec_load(source + v * LANES));
      }
    }
  }
}

static const gemm_routines vector_gemm = {.lanes = LANES,
                                          .panel_columns = GEMM_TILE_VECTORS * LANES,
                                          .block_depth = GEMM_BLOCK_DEPTH,
                                          .block_bytes = GEMM_BLOCK_BYTES,
                                          .panel_tile = panel_tile,
                                          .dot_tile = dot_tile,
                                          .row_tile = row_tile,
                                          .whole_tiles = whole_tiles,
                                          .pack_rows = pack_rows,
                                          .copy = copy_matrix};

#endif  // PLUGINS_CPU_VECTOR_GEMM_TILES_H_
