// Cuts a low-precision product into blocks, and leads the tiles over them.
#include "plugins/cpu/common/caches.h"
#include "plugins/cpu/common/lowp_gemm.h"

enum {
  MOST_ITEM_ROWS = 128 * LOWP_TILE_ROWS,  // They share one packing of a block of B.
  FEW_ROWS = 256,             // For these, reading B from memory is a good part of the time.
  MOST_ITEM_BYTES = 8 << 20,  // Of B.
  STORED_COLUMNS = 256,       // Their sums are stored while they are in the L1 cache.
  // For this few rows, packing B is much of the work, and is faster in long and shallow blocks.
  SHALLOW_ROWS = 2 * LOWP_TILE_ROWS,
  SHALLOW_WORDS = 32,
  LEAST_SHALLOW_COLUMNS = 256,
  TILE_WORDS = LOWP_TILE_ROWS * LOWP_MOST_PARTS * LOWP_PART_STRIDE
};

// An item is some rows and some columns in one matrix, over the whole depth.
typedef struct block_job {
  const lowp_product *product;
  int64_t block_depth, block_columns, item_rows, item_columns;
  int64_t items_across, items_down;
  bool is_deep;  // It has several blocks of the depth, so all of an item's sums are kept.
  // The parts of a thread's scratch memory, after a tile's rows.
  int64_t gathered_words, sums_words, row_summary_words, panel_words;
} block_job;

// All of an item's rows, for one block of its columns and of the depth.
typedef struct block {
  lowp_matrix a;  // From the item's first row and the block's depth on.
  int64_t rows, columns;
  int64_t first_depth, depth, words;
  const uint32_t *panels;
  int64_t panel_depth, first_word;  // In words.
  // The next block's first column of B, and the bytes from one to the next; or null if it is not to
  // be fetched. A panel counts as its columns.
  const void *next;
  int64_t next_column_bytes;
  int64_t c_size;            // Of an element.
  int64_t b_share, c_share;  // The bytes of each that a tile fetches for each word.
  lowp_run first;            // That of its first element.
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

// Chooses what the tile at this place fetches for later ones. Each has a share of the next block of
// B, but for those of the first rows, which wait for what is missing of their own. Along the rows,
// the first tile fetches the next rows of A, and each of six more a row of C.
static void aim_prefetches(const lowp_product *product, const block *self, int64_t row,
                           int64_t column, int64_t panel, lowp_tile *tile) {
  const int64_t earlier = (row / LOWP_TILE_ROWS - 1) * self->b_share * self->words,
                next_row = row + LOWP_TILE_ROWS;
  tile->of_b = (lowp_prefetch){address_at(self->next, column * self->next_column_bytes + earlier),
                               row ? self->b_share : 0};
  if (panel == 0 && self->a.line_stride == self->depth) {
    tile->of_rows =
        (lowp_prefetch){address_at(self->a.data, next_row * self->depth * product->routines->size),
                        LOWP_TILE_ROWS * (int64_t)sizeof(uint32_t)};
  } else if (panel > 0 && panel <= LOWP_TILE_ROWS) {
    const int64_t first =
        (self->first.c_row + next_row + panel - 1) * product->plan.columns + self->first.c_column;
    tile->of_rows =
        (lowp_prefetch){address_at(product->c->data, first * self->c_size), self->c_share};
  } else {
    tile->of_rows = (lowp_prefetch){tile->a, 0};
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
  const int64_t lanes = routines->lanes;
  lowp_tile tile = {self->split, rows, self->words, accumulates, .sums_stride = stride};
  for (int64_t first = 0, panel_number = 0; first < self->columns; first += STORED_COLUMNS) {
    const int64_t count = min_int(STORED_COLUMNS, self->columns - first);
    uint32_t *sums = self->sums + (job->is_deep ? row * stride + first : 0);
    for (int64_t done = 0; done < count; done += routines->panel_columns) {
      const int64_t width = min_int(routines->panel_columns, count - done);
      const uint32_t *panel = self->panels + (first + done) * self->panel_depth +
                              self->first_word * ((width + lanes - 1) & -lanes);
      aim_prefetches(product, self, row, first + done, panel_number++, &tile);
      routines->tile(&tile, panel, width, sums + done);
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
  self->panel_depth = self->words;
  self->panels = panels;
  routines->pack(lowp_from(product->b, routines->size, b_offset, column, self->first_depth),
                 self->depth, self->columns, panels);
  if (product->needs_column_sums || routines->is_exact)
    routines->summarize(panels, self->panel_depth, self->columns, self->first_depth > 0, scratch);
}

static void plan_prefetch(const lowp_product *product, int64_t b_offset, bool has_more_columns,
                          block *self) {
  const lowp_routines *routines = product->routines;
  const int64_t panel_bytes = routines->panel_columns * (int64_t)sizeof(uint32_t);
  const int64_t later_tiles = (self->rows - 1) / LOWP_TILE_ROWS;
  const bool is_last = self->first_depth + self->depth == product->plan.depth;
  self->c_size = (int64_t)od_dtype_size(product->c->dtype);
  self->c_share =
      is_last ? min_int(CACHE_LINE, divide_up(self->columns * self->c_size, self->words)) : 0;
  self->next = NULL;
  self->next_column_bytes = self->panel_depth * (int64_t)sizeof(uint32_t);
  if (product->packed_b && (!is_last || has_more_columns)) {
    self->next = address_at(self->panels, is_last ? self->columns * self->next_column_bytes
                                                  : (self->first_word + self->words) * panel_bytes);
  } else if (has_more_columns && product->b.depth_stride == 1 &&
             self->depth == product->plan.depth) {
    self->next =
        lowp_from(product->b, routines->size, b_offset, self->first.c_column + self->columns, 0)
            .data;
  }
  self->b_share = self->next && later_tiles && self->rows <= FEW_ROWS
                      ? min_int(CACHE_LINE, divide_up(panel_bytes, later_tiles))
                      : 0;
}

static void multiply_item(const block_job *job, int64_t item, block *self) {
  const lowp_product *product = job->product;
  const od_matmul *plan = &product->plan;
  const int64_t matrix = item / job->items_across / job->items_down;
  const int64_t first_row = item / job->items_across % job->items_down * job->item_rows;
  int64_t column = item % job->items_across * job->item_columns;
  const int64_t end = min_int(column + job->item_columns, plan->columns);
  od_cursor batch;
  od_cursor_seek(&batch, &plan->batch, matrix);
  self->rows = min_int(job->item_rows, plan->rows - first_row);
  self->first.c_row = matrix * plan->rows + first_row;
  self->first.a_line = batch.offsets[0] / plan->depth + first_row;
  for (; column < end; column += self->columns) {
    self->columns = min_int(job->block_columns, end - column);
    self->first.c_column = column;
    self->first.b_line = batch.offsets[1] / plan->depth + column;
    for (self->first_depth = 0; self->first_depth < plan->depth; self->first_depth += self->depth) {
      self->depth = min_int(job->block_depth, plan->depth - self->first_depth);
      self->words = lowp_words(product->routines, self->depth);
      self->a = lowp_from(product->a, product->routines->size, batch.offsets[0], first_row,
                          self->first_depth);
      prepare_panels(job, batch.offsets[1], column, self,
                     self->row_summaries + job->row_summary_words);
      plan_prefetch(product, batch.offsets[1], column + self->columns < end, self);
      for (int64_t row = 0, rows; row < self->rows; row += rows) {
        // Two tiles of four rows are faster than one of six and one of two.
        rows = self->rows - row == 8 ? 4 : min_int(LOWP_TILE_ROWS, self->rows - row);
        multiply_rows(job, self, row, rows);
      }
    }
  }
}

static void block_items(const void *context, int64_t begin, int64_t end, void *scratch) {
  const block_job *job = context;
  block self = {.split = scratch};
  self.gathered = self.split + TILE_WORDS;
  self.sums = self.gathered + job->gathered_words;
  self.row_summaries = self.sums + job->sums_words;
  for (int64_t item = begin; item < end; item++) multiply_item(job, item, &self);
}

// This decides the order of a sum, so it looks only at the shapes.
static int64_t choose_block_depth(const lowp_product *product) {
  const lowp_routines *routines = product->routines;
  const int64_t word_elements = (int64_t)sizeof(uint32_t) / routines->size;
  const bool is_shallow = !product->packed_b && product->b.line_stride == 1 &&
                          product->plan.rows <= SHALLOW_ROWS &&
                          product->plan.columns > LEAST_SHALLOW_COLUMNS;
  const int64_t words = is_shallow ? SHALLOW_WORDS : LOWP_BLOCK_WORDS / routines->parts;
  return even_block(product->plan.depth, words * word_elements, LOWP_MOST_LANES * word_elements);
}

static void divide_work(block_job *job, int64_t least_items) {
  const lowp_product *product = job->product;
  const od_matmul *plan = &product->plan;
  const int64_t words = lowp_words(product->routines, job->block_depth);
  const int64_t wanted = divide_up(least_items, plan->batch.count);
  const int64_t unit = product->routines->panel_columns, word_bytes = sizeof(uint32_t);
  const int64_t shared =
      plan->rows < plan->columns ? divide_up(plan->columns, wanted) : plan->columns;
  const int64_t most = MOST_ITEM_BYTES / (plan->depth * product->routines->size);
  job->item_columns = even_block(plan->columns, min_int(most, round_up(shared, unit)), unit);
  // If the next block is fetched, it needs room too.
  job->block_columns = even_block(
      job->item_columns,
      cache_block_bytes() / (plan->rows <= FEW_ROWS ? 2 : 1) / (words * word_bytes), unit);
  job->items_across = divide_up(plan->columns, job->item_columns);
  const int64_t rows = divide_up(plan->rows, divide_up(wanted, job->items_across));
  job->item_rows = even_block(plan->rows, min_int(round_up(rows, LOWP_TILE_ROWS), MOST_ITEM_ROWS),
                              LOWP_TILE_ROWS);
  job->items_down = divide_up(plan->rows, job->item_rows);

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
  return parallel_items(call, plan->batch.count * job.items_down * job.items_across,
                        lowp_cost(product, job.item_rows, job.item_columns),
                        words * (int64_t)sizeof(uint32_t), block_items, &job);
}
