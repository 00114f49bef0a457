// The blocked matrix product: this code does the blocking, packing and threading, and each level
// supplies the micro-kernels, which compute one tile.
//
// A is read where it lies, a tile of rows at a time, which stays in the L1 cache. B is packed
// into panels of columns, a block of which stays in the L2 cache. Every element of C is summed in
// an order that depends on the shapes alone.
#ifndef PLUGINS_CPU_COMMON_GEMM_H_
#define PLUGINS_CPU_COMMON_GEMM_H_

#include "plugins/cpu/common/contraction.h"

enum {
  GEMM_TILE_ROWS = 6,
  GEMM_TALL_ROWS = 12,
  GEMM_TALL_DEPTH = 256,
  MULTIPLICATIONS_PER_COST = 16
};

// A contiguous stretch of a row of A, in elements from that row's pointer.
typedef struct gemm_run {
  int64_t offset;
  int64_t length;
} gemm_run;

// Memory that later tiles need, which a tile fetches a little at each step of the depth. A burst
// would stall it. With no `step`, the tile fetches ahead in its own panel.
typedef struct gemm_prefetch {
  const void *origin;
  int64_t column_bytes;  // It starts this far from the origin for each column before its first.
  int64_t step;          // In bytes.
} gemm_prefetch;

// Some rows of the product, summed over one block of the depth. That block is the runs, one after
// another.
typedef struct gemm_tile {
  const void *const *a;
  void *const *c;
  int64_t rows;  // At most GEMM_TILE_ROWS, except in a tall tile.
  const gemm_run *runs;
  int64_t run_count;
  bool accumulates;       // C holds the sums of earlier blocks.
  const finish *finish;   // For the last block of a panel tile; or null.
  int64_t first_channel;  // The channel of the product's first column.
  // Bytes from a row of C to that of the next tile, which is fetched meanwhile; or zero.
  int64_t c_ahead;
  gemm_prefetch prefetch;  // For a panel tile.
} gemm_tile;

// Computes the tile's columns [first, first + columns) from a panel whose rows are `panel_stride`
// apart, and can be read in whole vectors.
typedef void (*gemm_tile_fn)(const gemm_tile *tile, const void *panel, int64_t panel_stride,
                             int64_t first, int64_t columns);

typedef struct gemm_routines {
  int64_t lanes;          // Elements in a vector.
  int64_t panel_columns;  // A multiple of `lanes`.
  int64_t block_depth;
  gemm_tile_fn panel_tile;  // Its vectors run along the columns.
  gemm_tile_fn dot_tile;    // Its vectors run along the depth, and its panel is one dense column.
  // For one row of A, with one run, and any number of columns of a B that is read where it lies.
  gemm_tile_fn row_tile;
  // Optional. Also reads B in place, for up to GEMM_TALL_ROWS rows, and a run of up to
  // GEMM_TALL_DEPTH.
  gemm_tile_fn tall_tile;
  // As `panel_tile`, for all GEMM_TILE_ROWS rows and `count` whole panels, `step` elements apart.
  void (*whole_tiles)(const gemm_tile *tile, const void *panel, int64_t panel_stride, int64_t step,
                      int64_t first, int64_t count);
  // For all the rows and one whole panel, which it also copies to `packed`, for later tiles.
  void (*packing_tile)(const gemm_tile *tile, const void *panel, int64_t panel_stride,
                       int64_t first, void *packed);
  // Copies `rows` contiguous rows into `count` whole panels, which are `step` elements apart.
  void (*pack_rows)(const void *source, int64_t row_stride, int64_t rows, void *panel, int64_t step,
                    int64_t count);
  // target[r * target_stride + c] = source[r * row_stride + c * column_stride]
  void (*copy)(const void *source, int64_t row_stride, int64_t column_stride, int64_t rows,
               int64_t columns, void *target, int64_t target_stride);
} gemm_routines;

// For a contraction in which no loop is empty.
od_status gemm_contract(od_compute *call, const gemm_routines *gemm, const contraction *product);

// One matrix, with contiguous rows of A and C, and a B that fits the L2 cache.
typedef struct dense_product {
  const void *a;
  const void *b;
  void *c;
  int64_t rows, depth, columns;
  int64_t size;          // Of an element.
  bool is_packed;        // Otherwise B is dense too, and its rows are whole vectors.
  const finish *finish;  // Or null.
  int64_t a_gap, c_gap;  // The elements between the end of a row and the next.
} dense_product;

// These three run on the calling thread, so a task may call them.
void gemm_multiply_dense(const gemm_routines *gemm, const dense_product *product);

// A B of any size that is not packed. One of its strides is one.
typedef struct strided_matrix {
  const void *data;
  int64_t row_stride, column_stride;
} strided_matrix;

// For one row of A. It ignores the product's own B, and its `finish`.
void gemm_multiply_row(const gemm_routines *gemm, const dense_product *product, strided_matrix b);

// `packed` has room for the columns, rounded up to whole vectors.
void gemm_pack_matrix(const gemm_routines *gemm, strided_matrix b, int64_t depth, int64_t columns,
                      int64_t size, void *packed);

// For a Create_fn: packs the B of `product`, whose batch must have one axis and whose A and C are
// ignored. The caller releases `out->panels`, of which there are none if `gemm` is null or packing
// would not pay.
od_status gemm_pack_constant(const gemm_routines *gemm, weight_source source,
                             const contraction *product, packed_matrices *out);

#endif  // PLUGINS_CPU_COMMON_GEMM_H_
