// Cuts a low-precision product into blocks, and leads the tiles over them.
#include "plugins/cpu/common/caches.h"
#include "plugins/cpu/common/lowp_gemm.h"

enum {
  MOST_ITEM_ROWS = 128 * LOWP_TILE_ROWS,  // They share one packing of a block of B.
  STORED_COLUMNS = 256,                   // Their sums are stored while they are in the L1 cache.
  // For this few rows, packing B is much of the work, and is faster in long and shallow blocks.
  FEW_ROWS = 2 * LOWP_TILE_ROWS,
  SHALLOW_WORDS = 32,
  TILE_WORDS = LOWP_TILE_ROWS * LOWP_MOST_PARTS * LOWP_PART_STRIDE
};

// An item is a block of rows and of columns in one matrix, over the whole depth.
typedef struct block_job {
  const lowp_product *product;
  int64_t block_depth, block_columns, item_rows;
  int64_t column_blocks, row_blocks;
  bool is_deep;  // It has several blocks of the depth, so all of an item's sums are kept.
  // The parts of a thread's scratch memory, after a tile's rows.
  int64_t gathered_words, sums_words, row_summary_words, panel_words;
} block_job;

// One block of the depth of an item.
typedef struct block {
  lowp_matrix a;  // From the item's first row and the block's depth on.
  int64_t rows, columns;
  int64_t first_depth, depth;
  const uint32_t *panels;
  int64_t panel_depth, first_word;  // In words.
  lowp_run first;                   // That of the item's first element.
  uint32_t *split, *gathered, *sums, *row_summaries;
} block;

static const void *contiguous_row(const block *self, int64_t size, int64_t row) {
  const lowp_matrix a = lowp_from(self->a, size, 0, row, 0);
  if (a.depth_stride == 1) return a.data;
  for (int64_t k = 0; k < self->depth; k++) {
    const uint16_t *element = element_at(a.data, k * a.depth_stride, size);
    memcpy((uint16_t *)self->gathered + k, element, sizeof *element);  // Integers never come here.
  }
  return self->gathered;
}

static void split_rows(const lowp_routines *routines, const block *self, int64_t first,
                       int64_t rows, uint32_t *summaries) {
  const int64_t height = rows > 1 ? round_up(rows, 2) : 1;
  for (int64_t i = 0; i < height; i++) {
    summaries[i] = routines->split_row(
        contiguous_row(self, routines->size, first + min_int(i, rows - 1)), self->depth,
        self->a.flip, self->split + i * routines->parts * LOWP_PART_STRIDE, LOWP_PART_STRIDE);
  }
}

static void store_sums(const lowp_product *product, const block *self, int64_t first_row,
                       int64_t rows, int64_t column, lowp_run run, int64_t stride) {
  run.c_row = self->first.c_row + first_row;
  run.c_column = self->first.c_column + column;
  run.a_line = self->first.a_line + first_row;
  run.b_line = self->first.b_line + column;
  run.column_summaries = self->first.column_summaries + column;
  for (int64_t row = first_row; row < first_row + rows; row++) {
    run.row_summary = self->row_summaries[row];
    product->store(product->context, &run);
    run.sums += stride;
    run.c_row++;
    run.a_line++;
  }
}

static void multiply_rows(const block_job *job, const block *self, int64_t row, int64_t rows) {
  const lowp_product *product = job->product;
  const lowp_routines *routines = product->routines;
  uint32_t summaries[LOWP_TILE_ROWS] = {0};
  split_rows(routines, self, row, rows, summaries);
  if (routines->is_exact &&
      !routines->is_exact(summaries, rows, self->first.column_summaries, self->columns)) {
    routines = routines->fallback;
    split_rows(routines, self, row, rows, summaries);
  }
  const bool accumulates = self->first_depth > 0;
  for (int64_t i = 0; i < rows; i++)
    self->row_summaries[row + i] = summaries[i] + (accumulates ? self->row_summaries[row + i] : 0);
  const int64_t stride = job->is_deep ? job->block_columns : STORED_COLUMNS;
  const int64_t words = lowp_words(routines, self->depth), lanes = routines->lanes;
  for (int64_t first = 0; first < self->columns; first += STORED_COLUMNS) {
    const int64_t count = min_int(STORED_COLUMNS, self->columns - first);
    uint32_t *sums = self->sums + (job->is_deep ? row * stride + first : 0);
    for (int64_t done = 0; done < count; done += routines->panel_columns) {
      const int64_t width = min_int(routines->panel_columns, count - done);
      const uint32_t *panel = self->panels + (first + done) * self->panel_depth +
                              self->first_word * ((width + lanes - 1) & -lanes);
      routines->tile(self->split, rows, panel, words, width, accumulates, sums + done, stride);
    }
    if (self->first_depth + self->depth == product->plan.depth)
      store_sums(product, self, row, rows, first, (lowp_run){.sums = sums, .count = count}, stride);
  }
}

// Finds the block's panels and the summaries of their columns, or makes them in `scratch`.
static void prepare_panels(const block_job *job, int64_t b_offset, int64_t column, block *self,
                           uint32_t *scratch) {
  const lowp_product *product = job->product;
  const lowp_routines *routines = product->routines;
  const od_matmul *plan = &product->plan;
  if (product->packed_b) {
    const int64_t matrix = b_offset / plan->depth / plan->columns;
    const uint32_t *packed =
        product->packed_b + matrix * lowp_packed_words(routines, plan->depth, plan->columns);
    self->first.column_summaries = packed + column;
    self->panel_depth = lowp_words(routines, plan->depth);
    self->panels = packed + round_up(plan->columns, routines->lanes) + column * self->panel_depth;
    self->first_word = lowp_words(routines, self->first_depth);
    return;
  }
  uint32_t *panels = scratch + job->block_columns;
  self->first.column_summaries = scratch;
  self->panel_depth = lowp_words(routines, self->depth);
  self->panels = panels;
  routines->pack(lowp_from(product->b, routines->size, b_offset, column, self->first_depth),
                 self->depth, self->columns, panels);
  if (product->needs_column_sums || routines->is_exact)
    routines->summarize(panels, self->panel_depth, self->columns, self->first_depth > 0, scratch);
}

static void block_items(const void *context, int64_t begin, int64_t end, void *scratch) {
  const block_job *job = context;
  const lowp_product *product = job->product;
  const od_matmul *plan = &product->plan;
  block self = {.split = scratch};
  self.gathered = self.split + TILE_WORDS;
  self.sums = self.gathered + job->gathered_words;
  self.row_summaries = self.sums + job->sums_words;
  for (int64_t item = begin; item < end; item++) {
    const int64_t matrix = item / job->column_blocks / job->row_blocks;
    const int64_t first_row = item / job->column_blocks % job->row_blocks * job->item_rows;
    const int64_t column = item % job->column_blocks * job->block_columns;
    od_cursor batch;
    od_cursor_seek(&batch, &plan->batch, matrix);
    self.rows = min_int(job->item_rows, plan->rows - first_row);
    self.columns = min_int(job->block_columns, plan->columns - column);
    self.first.c_row = matrix * plan->rows + first_row;
    self.first.c_column = column;
    self.first.a_line = batch.offsets[0] / plan->depth + first_row;
    self.first.b_line = batch.offsets[1] / plan->depth + column;
    for (self.first_depth = 0; self.first_depth < plan->depth; self.first_depth += self.depth) {
      self.depth = min_int(job->block_depth, plan->depth - self.first_depth);
      self.a = lowp_from(product->a, product->routines->size, batch.offsets[0], first_row,
                         self.first_depth);
      prepare_panels(job, batch.offsets[1], column, &self,
                     self.row_summaries + job->row_summary_words);
      for (int64_t row = 0; row < self.rows; row += LOWP_TILE_ROWS)
        multiply_rows(job, &self, row, min_int(LOWP_TILE_ROWS, self.rows - row));
    }
  }
}

// This decides the order of a sum, so it looks only at the shapes.
static int64_t choose_block_depth(const lowp_product *product) {
  const lowp_routines *routines = product->routines;
  const int64_t word_elements = (int64_t)sizeof(uint32_t) / routines->size;
  const bool is_shallow = !product->packed_b && product->b.line_stride == 1 &&
                          product->plan.rows <= FEW_ROWS && product->plan.columns > STORED_COLUMNS;
  const int64_t words = is_shallow ? SHALLOW_WORDS : LOWP_BLOCK_WORDS / routines->parts;
  return even_block(product->plan.depth, words * word_elements, LOWP_MOST_LANES * word_elements);
}

static void divide_work(block_job *job, int64_t least_items) {
  const lowp_product *product = job->product;
  const od_matmul *plan = &product->plan;
  const int64_t words = lowp_words(product->routines, job->block_depth);
  const int64_t wanted = divide_up(least_items, plan->batch.count);
  int64_t columns = cache_block_bytes() / (words * (int64_t)sizeof(uint32_t));
  if (plan->rows < plan->columns) columns = min_int(columns, divide_up(plan->columns, wanted));
  job->block_columns = even_block(plan->columns, columns, product->routines->panel_columns);
  job->column_blocks = divide_up(plan->columns, job->block_columns);
  const int64_t rows = divide_up(plan->rows, divide_up(wanted, job->column_blocks));
  job->item_rows = even_block(plan->rows, min_int(round_up(rows, LOWP_TILE_ROWS), MOST_ITEM_ROWS),
                              LOWP_TILE_ROWS);
  job->row_blocks = divide_up(plan->rows, job->item_rows);

  job->is_deep = job->block_depth < plan->depth;
  job->gathered_words = product->a.depth_stride == 1 ? 0 : words;
  job->sums_words =
      job->is_deep ? job->item_rows * job->block_columns : (int64_t)LOWP_TILE_ROWS * STORED_COLUMNS;
  job->row_summary_words = round_up(job->item_rows, LOWP_MOST_LANES);
  job->panel_words = product->packed_b ? 0 : job->block_columns * (1 + words);
}

od_status lowp_multiply_in_blocks(od_compute *call, const lowp_product *product) {
  const od_matmul *plan = &product->plan;
  block_job job = {.product = product, .block_depth = choose_block_depth(product)};
  const double cost = (double)plan->batch.count * lowp_cost(product, plan->rows, plan->columns);
  const int64_t threads = cost >= LEAST_SHARED_COST ? od_compute_thread_count(call) : 1;
  // Only a large product has spare items for a thread that is early.
  divide_work(&job, threads > 1 && cost > (double)threads * 8 * TASK_COST ? 2 * threads : threads);
  const int64_t words =
      TILE_WORDS + job.gathered_words + job.sums_words + job.row_summary_words + job.panel_words;
  return parallel_items(call, plan->batch.count * job.row_blocks * job.column_blocks,
                        lowp_cost(product, job.item_rows, job.block_columns),
                        words * (int64_t)sizeof(uint32_t), block_items, &job);
}
