// The low-precision matrix product, of bfloat16 or of 8-bit integers. This code does the blocking
// and threading, and each level supplies the routines for each of the two formats.
//
// Elements that are neighbours along the depth form a 32-bit word, as the dot-product instructions
// take them. B is packed into panels of words, a block of which stays in the L2 cache. A level
// without those instructions splits each word into two parts as it goes. The rows of A are copied,
// and split, a tile at a time. Sums are float32 or int32, in an order that depends on the shapes
// alone.
#ifndef PLUGINS_CPU_COMMON_LOWP_GEMM_H_
#define PLUGINS_CPU_COMMON_LOWP_GEMM_H_

#include "opdock/sdk/matmul.h"
#include "plugins/cpu/common/weights.h"

enum {
  LOWP_TILE_ROWS = 6,
  LOWP_MOST_PARTS = 2,
  LOWP_BLOCK_WORDS = 1024,  // The deepest block, counting each part.
  // Between the parts of a tile's rows. The padding keeps them in different sets of the L1 cache.
  LOWP_PART_STRIDE = LOWP_BLOCK_WORDS + 80,
  LOWP_MOST_LANES = 16
};

// A line is a row of A or a column of B. One of the two strides, which count elements, is one.
typedef struct lowp_matrix {
  const void *data;
  int64_t line_stride, depth_stride;
  // Each byte is XORed with this. It makes the integers of A unsigned, and those of B signed.
  uint8_t flip;
} lowp_matrix;

// Memory that later tiles need, of which a tile fetches `step` bytes at each word. A burst would
// stall it.
typedef struct lowp_prefetch {
  const void *next;
  int64_t step;
} lowp_prefetch;

// Some rows of the product, for one block of the depth.
typedef struct lowp_tile {
  const uint32_t *a;  // Split with LOWP_PART_STRIDE. If `rows` is 3 or 5, there is one more.
  int64_t rows, words;
  bool accumulates;
  int64_t sums_stride;
  lowp_prefetch of_b;     // With no step, the tile fetches ahead in its own panel.
  lowp_prefetch of_rows;  // Of A or C.
} lowp_tile;

// A line has a 32-bit summary. For integers it is the sum of its elements, which the zero points
// multiply. For bfloat16 it is what `is_exact` needs. Arrays of sums and of summaries have room for
// whole vectors.
typedef struct lowp_routines {
  int64_t size;   // Of an element.
  int64_t parts;  // Of a word: one or two.
  int64_t lanes, panel_columns;
  // Copies a contiguous row to each part's words, and pads those to whole vectors with zeros.
  // Returns its summary.
  uint32_t (*split_row)(const void *row, int64_t depth, uint8_t flip, uint32_t *words,
                        int64_t part_stride);
  // Panel follows panel. The last is only as wide as its columns, in whole vectors.
  void (*pack)(lowp_matrix b, int64_t depth, int64_t columns, uint32_t *panels);
  // Optional. Of each column of the panels.
  void (*summarize)(const uint32_t *panels, int64_t words, int64_t columns, bool accumulates,
                    uint32_t *summaries);
  void (*tile)(const lowp_tile *tile, const uint32_t *panel, int64_t columns, uint32_t *sums);
  // For one split row of A and a B that is read where it lies. It writes `summaries` unless that is
  // null.
  void (*row_product)(const uint32_t *a, int64_t part_stride, lowp_matrix b, int64_t depth,
                      int64_t columns, uint32_t *sums, uint32_t *summaries);
  // These two exist if the instruction drops subnormals. Where `is_exact` cannot rule them out, the
  // `fallback` takes over. It reads the same panels, and otherwise gives the same bits.
  bool (*is_exact)(const uint32_t *row_summaries, int64_t rows, const uint32_t *column_summaries,
                   int64_t columns);
  const struct lowp_routines *fallback;
} lowp_routines;

// Some neighbouring elements of a row of C, summed over the whole depth.
typedef struct lowp_run {
  const uint32_t *sums;
  int64_t count;
  int64_t c_row, c_column;  // The row is among those of all the matrices.
  int64_t a_line, b_line;   // So are these.
  uint32_t row_summary;
  const uint32_t *column_summaries;
} lowp_run;

typedef struct lowp_product {
  const lowp_routines *routines;
  od_matmul plan;  // No size is zero.
  lowp_matrix a, b;
  const uint32_t *packed_b;  // Or null. If it is given, the data of `b` is not read.
  od_tensor *c;              // Only `store` writes it.
  bool needs_column_sums;
  void (*store)(const void *context, const lowp_run *run);
  const void *context;
} lowp_product;

static inline int64_t lowp_words(const lowp_routines *routines, int64_t depth) {
  return divide_up(depth * routines->size, sizeof(uint32_t));
}

// The part of a matrix from this line and this depth on.
static inline lowp_matrix lowp_from(lowp_matrix matrix, int64_t size, int64_t offset, int64_t line,
                                    int64_t depth) {
  matrix.data = element_at(matrix.data,
                           offset + line * matrix.line_stride + depth * matrix.depth_stride, size);
  return matrix;
}

// A packed matrix is the summaries of its columns, and then its panels.
static inline int64_t lowp_packed_words(const lowp_routines *routines, int64_t depth,
                                        int64_t columns) {
  return round_up(columns, routines->lanes) * (1 + lowp_words(routines, depth));
}

// Plans the product of a call's first two inputs. The caller sets the rest of `out`.
od_status lowp_plan_call(const lowp_routines *routines, od_matmul_attrs attrs,
                         const od_compute *call, lowp_product *out);

// For a Create_fn: packs the node's second input, if it is a constant and that pays.
od_status lowp_pack_constant(const lowp_routines *routines, od_node *node, bool is_transposed,
                             uint8_t flip, packed_weight *out);

od_status lowp_multiply(od_compute *call, const lowp_product *product);

// The two methods that lowp_multiply chooses from. The second reads B where it lies, once for each
// row of A.
od_status lowp_multiply_in_blocks(od_compute *call, const lowp_product *product);
od_status lowp_multiply_by_rows(od_compute *call, const lowp_product *product);

// In the unit of TASK_COST. Reading a word of B counts as much as several rows.
static inline double lowp_cost(const lowp_product *product, int64_t rows, int64_t columns) {
  const lowp_routines *routines = product->routines;
  return (double)(rows * routines->parts + LOWP_TILE_ROWS) * (double)columns *
         (double)lowp_words(routines, product->plan.depth) / LOWP_MOST_LANES;
}

#endif  // PLUGINS_CPU_COMMON_LOWP_GEMM_H_
