// Chooses how a product is blocked, packed and shared among threads.
#include "plugins/cpu/common/caches.h"
#include "plugins/cpu/common/gemm_job.h"

enum {
  MOST_ITEM_ROWS = 32 * GROUP_ROWS,  // They share one packing of a block of B.
  MOST_ITEM_BYTES = 8 << 20,         // Of a packed B.
  DOT_BLOCK_DEPTH = 4096,
  PASSING_DEPTH = 64,  // A panel that is packed in passing then stays in the L1 cache.
  ROW_TILE_BYTES = 16 << 10
};

// Chooses the tile, the source of B and the depth of a block: all that decides the order of a sum.
static void choose_method(gemm_job *job) {
  const contraction *product = job->product;
  const od_loops *depth = &product->depth;
  const int64_t b_row_stride = od_loops_inner_stride(depth, OPERAND_B);
  job->gathers_a = depth->count > 1 && od_loops_inner_stride(depth, OPERAND_A) != 1;
  const int64_t run = job->gathers_a ? depth->count : od_loops_inner_size(depth);
  const bool is_row_major = depth->rank == 1 && product->b_column_stride == 1;
  const bool is_small = depth->count * b_row_stride * job->size <= SMALL_B_BYTES;
  const bool is_wide = is_row_major && !is_small && product->columns > 4 * job->panel_columns;
  int64_t deepest = job->gemm->block_depth;
  if (contraction_is_packed(product)) {
    job->packed_b = product->packed_b;
  } else if (gemm_is_narrow(job->gemm, product->columns) && run >= job->lanes &&
             depth->count >= 4 * job->lanes) {
    job->tile = job->gemm->dot_tile;
    job->lanes = job->panel_columns = 1;
    job->reads_b_in_place = depth->rank == 1 && b_row_stride == 1;
    if (!job->gathers_a) deepest = DOT_BLOCK_DEPTH;
  } else if (product->rows.count == 1 && is_wide && !job->gathers_a) {
    job->tile = job->gemm->row_tile;
    job->reads_b_in_place = true;
    job->lanes = 1;
    job->panel_columns = min_int(product->columns, ROW_TILE_BYTES / job->size);
    deepest = DOT_BLOCK_DEPTH;
  } else if (job->gemm->tall_tile && product->rows.count <= GEMM_TALL_ROWS && is_wide &&
             !job->gathers_a) {
    job->tile = job->gemm->tall_tile;
    job->tile_rows = GEMM_TALL_ROWS;
    job->reads_b_in_place = true;
    job->lanes = 1;
    job->panel_columns = min_int(product->columns, ROW_TILE_BYTES / job->size);
    deepest = GEMM_TALL_DEPTH;
  } else if (is_row_major) {
    const int64_t rows = product->rows.count;
    job->reads_b_in_place = is_small || rows <= GEMM_TILE_ROWS;
    job->packs_in_passing =
        !job->reads_b_in_place &&
        (rows <= GROUP_ROWS || depth->count * b_row_stride * job->size <= cache_block_bytes());
    if (is_wide && rows <= GROUP_ROWS)
      deepest = rows <= GEMM_TILE_ROWS ? STREAMED_ROWS : PASSING_DEPTH;
  }
  const int64_t c_stride = od_loops_inner_stride(&product->rows, OPERAND_C) * job->size;
  job->c_ahead = product->rows.count > GROUP_ROWS ? GEMM_TILE_ROWS * c_stride : 0;
  job->block_depth = even_block(depth->count, deepest, 1);
}

// Cuts C into items.
static void divide_work(gemm_job *job, int64_t least_items) {
  const contraction *product = job->product;
  const int64_t rows = product->rows.count;
  const bool is_tall = job->tile == job->gemm->tall_tile;
  const int64_t unit = is_tall ? job->gemm->panel_columns : job->panel_columns;
  const int64_t wanted = divide_up(least_items, product->batch.count);
  const int64_t shared_columns =
      rows < product->columns ? divide_up(product->columns, wanted) : product->columns;
  // Nothing fetches the first block of a packed B, so it is small; and the next needs room too.
  const int64_t block_bytes =
      cache_block_bytes() / (!job->packed_b ? 1 : (rows <= FEW_ROWS ? 4 : 2));
  const int64_t columns =
      is_tall ? job->panel_columns : block_bytes / (job->block_depth * job->size);
  // An item of a packed B has several blocks, each of which it fetches during the one before.
  const int64_t most_columns =
      job->packed_b ? max_int(columns, MOST_ITEM_BYTES / (product->depth.count * job->size))
                    : columns;
  job->item_columns =
      even_block(product->columns, min_int(most_columns, round_up(shared_columns, unit)), unit);
  job->block_columns = even_block(job->item_columns, columns, unit);
  job->items_across = divide_up(product->columns, job->item_columns);
  int64_t item_rows = MOST_ITEM_ROWS;
  item_rows = min_int(
      item_rows, round_up(divide_up(rows, divide_up(wanted, job->items_across)), GEMM_TILE_ROWS));
  job->item_rows = even_block(rows, item_rows, job->tile_rows);
  job->items_down = divide_up(rows, job->item_rows);

  const int64_t most_runs = job->block_depth / od_loops_inner_size(&product->depth) + 2;
  const int64_t column_bytes = job->block_depth * job->size;
  job->runs_bytes = round_up(most_runs * (int64_t)sizeof(gemm_run), CACHE_LINE);
  job->gathered_bytes = job->gathers_a ? round_up(GROUP_ROWS * column_bytes, CACHE_LINE) : 0;
  job->panels_bytes = job->packed_b || (job->reads_b_in_place && job->lanes == 1)
                          ? 0
                          : job->block_columns * column_bytes;
}

// A product with a vector streams the matrix once, so it should read it in the order of memory.
// Whether that takes the transposed product, B' A'.
static bool prefers_transposed(const contraction *product) {
  const od_loops *rows = &product->rows;
  if (contraction_is_packed(product)) return false;
  if (rows->count == 1)
    return product->columns > 1 && od_loops_inner_stride(&product->depth, OPERAND_B) == 1;
  return product->columns == 1 && rows->rank == 1 && rows->strides[0][OPERAND_A] == 1 &&
         rows->strides[0][OPERAND_C] == 1 && od_loops_inner_stride(&product->depth, OPERAND_A) != 1;
}

static void append_exchanged(od_loops *loops, const od_loops *original) {
  for (int64_t axis = 0; axis < original->rank; axis++) {
    const int64_t *strides = original->strides[axis];
    od_loops_append(loops, original->dims[axis], strides[OPERAND_B], strides[OPERAND_A],
                    strides[OPERAND_C]);
  }
}

static void transpose_product(const contraction *product, contraction *out) {
  contraction_init(out, product->type, product->b, product->a, product->c);
  append_exchanged(&out->batch, &product->batch);
  append_exchanged(&out->depth, &product->depth);
  od_loops_append(&out->rows, product->columns, product->b_column_stride, 0, 1);
  out->columns = product->rows.count;
  out->b_column_stride = product->rows.strides[0][OPERAND_A];
}

od_status gemm_contract(od_compute *call, const gemm_routines *gemm, const contraction *product) {
  if (gemm_multiply_if_small(gemm, product)) return OD_OK;
  const finish *epilogue = product->finish;
  contraction transposed;
  if (prefers_transposed(product)) {
    transpose_product(product, &transposed);
    product = &transposed;
  }
  gemm_job job = gemm_new_job(gemm, product);
  choose_method(&job);
  if (job.tile == gemm->panel_tile) job.finish = product->finish;
  const double cost = (double)(product->batch.count * product->rows.count * product->columns) *
                      (double)product->depth.count / MULTIPLICATIONS_PER_COST;
  // Each item may pack B anew, so only a large product has spare ones for a thread that is early.
  const int64_t threads = cost >= LEAST_SHARED_COST ? od_compute_thread_count(call) : 1;
  divide_work(&job, threads > 1 && cost > (double)threads * 8 * TASK_COST ? 2 * threads : threads);
  const double item_cost = (double)job.item_rows * (double)job.item_columns *
                           (double)product->depth.count / MULTIPLICATIONS_PER_COST;
  OD_TRY(parallel_items(call, product->batch.count * job.items_down * job.items_across, item_cost,
                        job.runs_bytes + job.gathered_bytes + job.panels_bytes, gemm_items, &job));
  return epilogue && !job.finish ? finish_afterwards(call, epilogue) : OD_OK;
}
