// What gemm_plan.c decides about a product, and gemm_blocks.c carries out.
#ifndef PLUGINS_CPU_COMMON_GEMM_JOB_H_
#define PLUGINS_CPU_COMMON_GEMM_JOB_H_

#include "plugins/cpu/common/gemm.h"

enum {
  GROUP_ROWS = 8 * GEMM_TILE_ROWS,  // The rows of A that are located or gathered at once.
  // A row-major B is read this many rows at a time, each a stream that the prefetcher can follow.
  STREAMED_ROWS = 16,
  FEW_ROWS = 512,           // For these, reading a packed B from memory is a good part of the time.
  SMALL_B_BYTES = 16 << 10  // It fits the L1 cache, however it is laid out.
};

typedef struct gemm_job {
  const gemm_routines *gemm;
  const contraction *product;
  int64_t size;  // Of an element.
  gemm_tile_fn tile;
  int64_t tile_rows;
  int64_t lanes;  // A panel's stride is a multiple of this.
  int64_t panel_columns;
  const packed_matrices *packed_b;
  const finish *finish;  // The epilogue, if the tiles apply it.
  bool reads_b_in_place;
  bool
      packs_in_passing;  // The first rows read each whole panel in place, and pack it for the rest.
  bool gathers_a;        // Its runs are not contiguous.
  int64_t block_depth, block_columns, item_rows, item_columns;
  int64_t items_across, items_down;
  int64_t c_ahead;
  int64_t runs_bytes, gathered_bytes, panels_bytes;  // The parts of a thread's scratch memory.
} gemm_job;

static inline gemm_job gemm_new_job(const gemm_routines *gemm, const contraction *product) {
  return (gemm_job){.gemm = gemm,
                    .product = product,
                    .size = wide_size(product->type),
                    .tile = gemm->panel_tile,
                    .tile_rows = GEMM_TILE_ROWS,
                    .lanes = gemm->lanes,
                    .panel_columns = gemm->panel_columns};
}

// Whether a panel tile would leave half of its lanes or more idle.
static inline bool gemm_is_narrow(const gemm_routines *gemm, int64_t columns) {
  return 2 * columns <= gemm->lanes;
}

// An items_fn. An item is some rows and some columns in one matrix, over the whole depth.
void gemm_items(const void *context, int64_t begin, int64_t end, void *scratch);

// Does a product that is too small for planning to pay, if it is also laid out simply.
bool gemm_multiply_if_small(const gemm_routines *gemm, const contraction *product);

#endif  // PLUGINS_CPU_COMMON_GEMM_JOB_H_
