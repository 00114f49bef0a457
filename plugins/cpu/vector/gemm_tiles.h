// The innermost loops of the matrix product; common/gemm.h describes the whole.
#ifndef PLUGINS_CPU_VECTOR_GEMM_TILES_H_
#define PLUGINS_CPU_VECTOR_GEMM_TILES_H_

#include "plugins/cpu/common/gemm.h"
#include "plugins/cpu/vector/finish_vector.h"
#include "plugins/cpu/vector/transpose_matrix.h"
#if GEMM_TILE_VECTORS == 4
#include "plugins/cpu/vector/tall_tile.h"
#define TALL_TILE tall_tile
#else
#define TALL_TILE NULL
#endif

// The first rows read the weights from main memory, and the hardware prefetcher stops at the end of
// a page. Prefetching one cache line of each row is enough to start it again.
enum { PANEL_AHEAD_BYTES = 1024 };

// A tile with fewer than `rows` rows computes its first row again, and drops the result.
SIMD_INLINE void load_row_pointers(const gemm_tile *tile, int rows, int64_t real_rows,
                                   int64_t offset, const real **a) {
  UNROLLED for (int r = 0; r < rows; r++) a[r] =
      (const real *)tile->a[r < real_rows ? r : 0] + offset;
}

// A tile's size, all but `real_rows` and `columns` of which is constant.
typedef struct tile_size {
  int rows, vectors;
  int64_t real_rows, columns;
} tile_size;

typedef vec tile_sums[GEMM_TILE_ROWS][GEMM_TILE_VECTORS];

SIMD_INLINE void fetch_results(const gemm_tile *tile, int64_t first, tile_size size,
                               int64_t distance) {
  UNROLLED for (int r = 0; r < size.rows; r++) {
    UNROLLED for (int line = 0; line < size.vectors * VECTOR_BYTES; line += CACHE_LINE) {
      if (r < size.real_rows) prefetch_at((real *)tile->c[r] + first, distance + line);
    }
  }
}

SIMD_INLINE void store_tile(const gemm_tile *tile, int64_t first, tile_size size, tile_sums sums) {
  const finish *epilogue = tile->finish;
  const int64_t channel = tile->first_channel + first;
  real *c[GEMM_TILE_ROWS];
  UNROLLED for (int r = 0; r < size.rows; r++) c[r] =
      (real *)tile->c[r < size.real_rows ? r : 0] + first;
#define FOR_EACH_PART(per_vector, per_row)                                         \
  UNROLLED for (int v = 0; v < size.vectors; v++) {                                \
    const int64_t count = v + 1 < size.vectors ? LANES : size.columns - v * LANES; \
    per_vector;                                                                    \
    UNROLLED for (int r = 0; r < size.rows; r++) if (r < size.real_rows)(per_row); \
  }
  if (tile->accumulates) FOR_EACH_PART(, sums[r][v] += vec_load_up_to(c[r] + v * LANES, count))
  if (HAS_FINISH(epilogue)) {
    if (epilogue->scale) {
      FOR_EACH_PART(const vector_scaling terms = scaling_at(epilogue, channel + v * LANES, count),
                    sums[r][v] = scaled(&terms, sums[r][v]))
    }
    FOR_EACH_PART(const vector_finish terms = finish_at(epilogue, channel + v * LANES, count),
                  store_finished(&terms, c[r] + v * LANES, sums[r][v], count))
  } else {
    FOR_EACH_PART(, vec_store_up_to(c[r] + v * LANES, sums[r][v], count))
  }
#undef FOR_EACH_PART
}

// If it `packs`, the panel is also copied to `packed`.
SIMD_INLINE void multiply_panel(const gemm_tile *tile, const real *panel, int64_t panel_stride,
                                int64_t first, tile_size size, bool packs, real *packed) {
  if (tile->c_ahead) fetch_results(tile, first, size, tile->c_ahead);
  if (HAS_FINISH(tile->finish) && tile->finish->residual && residual_distance(tile->finish))
    fetch_results(tile, first, size, residual_distance(tile->finish));
  tile_sums sums;
  UNROLLED for (int r = 0; r < size.rows; r++) {
    UNROLLED for (int v = 0; v < size.vectors; v++) sums[r][v] = vec_splat(0);
  }
  int64_t run = 0, panel_offset = 0;
  const gemm_prefetch *later = &tile->prefetch;
  const int64_t fetch_step = later->step ? later->step : panel_stride * (int64_t)sizeof(real);
  const void *fetched = later->step ? address_at(later->origin, first * later->column_bytes)
                                    : address_at(panel, PANEL_AHEAD_BYTES);
  do {
    const real *a[GEMM_TILE_ROWS];
    load_row_pointers(tile, size.rows, size.real_rows, tile->runs[run].offset, a);
    const int64_t length = tile->runs[run].length;
    _Pragma("GCC unroll 4") for (int64_t k = 0; k < length; k++, panel_offset += panel_stride) {
      vec b[GEMM_TILE_VECTORS];
      if (!packs) __builtin_prefetch(fetched);
      fetched = address_at(fetched, fetch_step);
      UNROLLED for (int v = 0; v < size.vectors; v++) {
        b[v] = vec_load(panel + panel_offset + v * LANES);
        if (packs) vec_store(packed, b[v]), packed += LANES;
      }
      UNROLLED for (int r = 0; r < size.rows; r++) {
        const vec factor = vec_splat(a[r][k]);
        UNROLLED for (int v = 0; v < size.vectors; v++) sums[r][v] =
            vec_fma(factor, b[v], sums[r][v]);
      }
    }
  } while (++run < tile->run_count);
  store_tile(tile, first, size, sums);
}

#define DEFINE_PANEL_TILE(height, vectors)                                              \
  static void panel_tile_##height##x##vectors(const gemm_tile *tile, const void *panel, \
                                              int64_t panel_stride, int64_t first,      \
                                              int64_t columns) {                        \
    const tile_size size = {height, vectors, tile->rows, columns};                      \
    multiply_panel(tile, panel, panel_stride, first, size, false, NULL);                \
  }
#define DEFINE_PANEL_TILES(vectors) \
  DEFINE_PANEL_TILE(1, vectors)     \
  DEFINE_PANEL_TILE(2, vectors) DEFINE_PANEL_TILE(4, vectors) DEFINE_PANEL_TILE(6, vectors)
#define PANEL_TILES(vectors) \
  {panel_tile_1x##vectors, panel_tile_2x##vectors, panel_tile_4x##vectors, panel_tile_6x##vectors},

FOR_EACH_TILE_WIDTH(DEFINE_PANEL_TILES)

static void panel_tile(const gemm_tile *tile, const void *panel, int64_t panel_stride,
                       int64_t first, int64_t columns) {
  static const gemm_tile_fn tiles[GEMM_TILE_VECTORS][4] = {FOR_EACH_TILE_WIDTH(PANEL_TILES)};
  const int64_t height = tile->rows == 1 ? 0 : (tile->rows + 1) / 2;
  tiles[(columns - 1) / LANES][height](tile, panel, panel_stride, first, columns);
}

static const tile_size whole_size = {GEMM_TILE_ROWS, GEMM_TILE_VECTORS, GEMM_TILE_ROWS,
                                     PANEL_WIDTH};

static void whole_tiles(const gemm_tile *tile, const void *panel, int64_t panel_stride,
                        int64_t step, int64_t first, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    multiply_panel(tile, (const real *)panel + i * step, panel_stride, first + i * PANEL_WIDTH,
                   whole_size, false, NULL);
  }
}

static void packing_tile(const gemm_tile *tile, const void *panel, int64_t panel_stride,
                         int64_t first, void *packed) {
  multiply_panel(tile, panel, panel_stride, first, whole_size, true, packed);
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
  enum { STREAMS = 8 };
  for (int64_t row = 0; row < rows; row += STREAMS) {
    const int64_t height = min_int(STREAMS, rows - row);
    for (int64_t i = 0; i < count; i++) {
      const real *source = (const real *)source_data + row * row_stride + i * PANEL_WIDTH;
      real *target = (real *)panel + i * step + row * PANEL_WIDTH;
      for (int64_t r = 0; r < height; r++, source += row_stride, target += PANEL_WIDTH) {
        prefetch_at(source, STREAMS * row_stride * (int64_t)sizeof(real));
        UNROLLED for (int v = 0; v < GEMM_TILE_VECTORS; v++)
            vec_store(target + v * LANES, vec_load(source + v * LANES));
      }
    }
  }
}

#endif  // PLUGINS_CPU_VECTOR_GEMM_TILES_H_
