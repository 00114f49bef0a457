// The low-precision product of a few contiguous rows with a B that is not packed. Memory decides
// its speed, so B is streamed in the order that it lies.
#include "plugins/cpu/common/caches.h"
#include "plugins/cpu/common/lowp_gemm.h"

enum {
  STREAMED_COLUMNS = 4096,  // Their sums stay in the L1 cache while the rows of B pass.
  MOST_ROWS = LOWP_TILE_ROWS
};

// An item is some columns of one matrix.
typedef struct rows_job {
  const lowp_product *product;
  const lowp_routines *routines;
  int64_t item_columns, items_per_matrix;
  int64_t part_stride;
} rows_job;

static void row_items(const void *context, int64_t begin, int64_t end, void *scratch) {
  const rows_job *job = context;
  const lowp_product *product = job->product;
  const lowp_routines *routines = job->routines;
  const od_matmul *plan = &product->plan;
  const int64_t row_words = routines->parts * job->part_stride;
  uint32_t *sums = scratch, *summaries = sums + job->item_columns;
  uint32_t *split = summaries + job->item_columns, row_summaries[MOST_ROWS] = {0};
  od_cursor batch = {0};
  for (int64_t item = begin; item < end; item++) {
    const int64_t matrix = item / job->items_per_matrix;
    const int64_t column = item % job->items_per_matrix * job->item_columns;
    if (item == begin || !column) {
      od_cursor_seek(&batch, &plan->batch, matrix);
      for (int64_t row = 0; row < plan->rows; row++) {
        const lowp_matrix a = lowp_from(product->a, routines->size, batch.offsets[0], row, 0);
        row_summaries[row] = routines->split_row(a.data, plan->depth, a.flip,
                                                 split + row * row_words, job->part_stride);
      }
    }
    const lowp_matrix b = lowp_from(product->b, routines->size, batch.offsets[1], column, 0);
    const int64_t count = min_int(job->item_columns, plan->columns - column);
    for (int64_t row = 0; row < plan->rows; row++) {
      routines->row_product(split + row * row_words, job->part_stride, b, plan->depth, count, sums,
                            product->needs_column_sums && !row ? summaries : NULL);
      product->store(product->context, &(lowp_run){sums, count, matrix * plan->rows + row, column,
                                                   batch.offsets[0] / plan->depth + row,
                                                   batch.offsets[1] / plan->depth + column,
                                                   row_summaries[row], summaries});
    }
  }
}

static int64_t most_item_columns(od_compute *call, const lowp_product *product) {
  const od_matmul *plan = &product->plan;
  if (plan->rows > 1) {  // The later rows find the columns in the cache.
    return min_int(STREAMED_COLUMNS, cache_block_bytes() / (plan->depth * product->routines->size));
  }
  const bool is_shared = lowp_cost(product, 1, plan->columns) >= LEAST_SHARED_COST;
  return min_int(STREAMED_COLUMNS,
                 divide_up(plan->columns, is_shared ? od_compute_thread_count(call) : 1));
}

od_status lowp_multiply_by_rows(od_compute *call, const lowp_product *product) {
  const od_matmul *plan = &product->plan;
  const lowp_routines *given = product->routines;
  rows_job job = {product, given->fallback ? given->fallback : given,
                  even_block(plan->columns, most_item_columns(call, product), LOWP_MOST_LANES), 0,
                  round_up(lowp_words(given, plan->depth), LOWP_MOST_LANES)};
  job.items_per_matrix = divide_up(plan->columns, job.item_columns);
  const int64_t words = 2 * job.item_columns + plan->rows * job.routines->parts * job.part_stride;
  return parallel_items(call, plan->batch.count * job.items_per_matrix,
                        lowp_cost(product, plan->rows, job.item_columns),
                        words * (int64_t)sizeof(uint32_t), row_items, &job);
}
