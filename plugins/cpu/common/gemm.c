#include "plugins/cpu/common/gemm.h"

enum {
  GROUP_ROWS = 8 * GEMM_TILE_ROWS,   // Located, and if need be gathered, together.
  MOST_ITEM_ROWS = 32 * GROUP_ROWS,  // They share one packing of a block of B.
  DOT_BLOCK_DEPTH = 4096,
  // A row-major B is read this many rows at a time, each a stream that the prefetcher can follow.
  STREAMED_ROWS = 16,
  FEW_ROWS = 12,  // Too few to pay for packing B.
  ROW_TILE_BYTES = 16 << 10,
  SMALL_B_BYTES = 16 << 10  // It fits the nearest cache, however it is laid out.
};

typedef struct gemm_job {
  const gemm_routines *gemm;
  const contraction *product;
  int64_t size;  // Of an element.
  gemm_tile_fn tile;
  int64_t lanes;  // A panel's stride is a multiple of this.
  int64_t panel_columns;
  const packed_matrices *packed_b;
  const finish *finish;  // If the tiles apply it.
  bool reads_b_in_place;
  bool gathers_a;  // Its runs are not contiguous.
  int64_t block_depth, block_columns, item_rows;
  int64_t column_blocks, row_blocks;
  int64_t runs_bytes, gathered_bytes, panels_bytes;  // The parts of a thread's scratch memory.
} gemm_job;

// A block of one B. Columns from `packed_from` on are read from panels of `packed_depth` rows.
typedef struct b_block {
  const void *matrix;
  int64_t first_depth, depth;
  int64_t first_column, end_column;
  int64_t whole_panels;  // Zero unless it is for panel tiles.
  int64_t packed_from;
  const void *panels;
  int64_t packed_depth, first_packed_row;
} b_block;

static gemm_job new_job(const gemm_routines *gemm, const contraction *product) {
  return (gemm_job){.gemm = gemm,
                    .product = product,
                    .size = wide_size(product->type),
                    .tile = gemm->panel_tile,
                    .lanes = gemm->lanes,
                    .panel_columns = gemm->panel_columns};
}

static void pack_panels(const gemm_job *job, const b_block *block, void *panels) {
  const contraction *product = job->product;
  const int64_t columns = block->end_column - block->packed_from;
  const int64_t whole = columns / job->panel_columns * job->panel_columns;
  if (columns % job->lanes != 0) {
    memset(mutable_element_at(panels, whole * block->depth, job->size), 0,
           (size_t)(round_up(columns - whole, job->lanes) * block->depth * job->size));
  }
  const int64_t row_stride = od_loops_inner_stride(&product->depth, OPERAND_B);
  const int64_t longest = product->b_column_stride == 1 ? STREAMED_ROWS : block->depth;
  od_cursor cursor;
  od_cursor_seek(&cursor, &product->depth, block->first_depth);
  for (int64_t row = 0, rows; row < block->depth; row += rows) {
    rows = od_cursor_run(&cursor, &product->depth, min_int(longest, block->depth - row));
    const bool packs_whole_rows =
        product->b_column_stride == 1 && job->tile == job->gemm->panel_tile;
    if (packs_whole_rows) {
      job->gemm->pack_rows(
          element_at(block->matrix, cursor.offsets[OPERAND_B] + block->packed_from, job->size),
          row_stride, rows, mutable_element_at(panels, row * job->panel_columns, job->size),
          job->panel_columns * block->depth, whole / job->panel_columns);
    }
    for (int64_t column = packs_whole_rows ? whole : 0; column < columns;
         column += job->panel_columns) {
      const int64_t width = min_int(job->panel_columns, columns - column);
      const int64_t stride = column < whole ? width : round_up(width, job->lanes);
      const int64_t from =
          cursor.offsets[OPERAND_B] + (block->packed_from + column) * product->b_column_stride;
      job->gemm->copy(element_at(block->matrix, from, job->size), row_stride,
                      product->b_column_stride, rows, width,
                      mutable_element_at(panels, column * block->depth + row * stride, job->size),
                      stride);
    }
    od_cursor_advance(&cursor, &product->depth, rows);
  }
}

// Decides where the block's panels are read from, and packs them if they need it.
static void prepare_block(const gemm_job *job, int64_t b_offset, b_block *block, void *panels) {
  const packed_matrices *packed = job->packed_b;
  if (packed) {
    const int64_t matrix = b_offset ? b_offset / packed->source_stride : 0;
    block->panels = element_at(packed->data, matrix * packed->packed_stride, job->size);
    block->packed_from = 0;
    block->packed_depth = job->product->depth.count;
    block->first_packed_row = block->first_depth;
    return;
  }
  block->panels = panels;
  block->packed_from = block->first_column;
  block->packed_depth = block->depth;
  if (job->reads_b_in_place) {  // All but a last panel whose vectors would pass the end of a row.
    const int64_t columns = block->end_column - block->first_column;
    block->packed_from =
        block->end_column - (columns % job->lanes ? columns % job->panel_columns : 0);
  }
  if (block->packed_from < block->end_column) pack_panels(job, block, panels);
}

static int64_t list_runs(const od_loops *depth, const b_block *block, gemm_run *runs) {
  od_cursor cursor;
  od_cursor_seek(&cursor, depth, block->first_depth);
  int64_t count = 0;
  for (int64_t left = block->depth; left > 0; left -= runs[count++].length) {
    runs[count] = (gemm_run){cursor.offsets[OPERAND_A], od_cursor_run(&cursor, depth, left)};
    od_cursor_advance(&cursor, depth, runs[count].length);
  }
  return count;
}

// Returns the column after them.
static int64_t multiply_whole_panels(const gemm_job *job, const gemm_tile *tile,
                                     const b_block *block) {
  const int64_t first = block->first_column, width = job->panel_columns;
  if (tile->rows < GEMM_TILE_ROWS || !block->whole_panels) return first;
  if (first < block->packed_from) {
    const int64_t stride = od_loops_inner_stride(&job->product->depth, OPERAND_B);
    job->gemm->whole_tiles(
        tile, element_at(block->matrix, block->first_depth * stride + first, job->size), stride,
        width, first, block->whole_panels);
  } else {
    const int64_t offset =
        (first - block->packed_from) * block->packed_depth + block->first_packed_row * width;
    job->gemm->whole_tiles(tile, element_at(block->panels, offset, job->size), width,
                           width * block->packed_depth, first, block->whole_panels);
  }
  return first + block->whole_panels * width;
}

static void multiply_tile(const gemm_job *job, const gemm_tile *tile, const b_block *block) {
  const contraction *product = job->product;
  for (int64_t column = multiply_whole_panels(job, tile, block); column < block->end_column;
       column += job->panel_columns) {
    const int64_t width = min_int(job->panel_columns, block->end_column - column);
    if (column < block->packed_from) {
      const int64_t stride = od_loops_inner_stride(&product->depth, OPERAND_B);
      const int64_t first = block->first_depth * stride + column * product->b_column_stride;
      job->tile(tile, element_at(block->matrix, first, job->size), stride, column, width);
    } else {
      const int64_t stride = (width + job->lanes - 1) & -job->lanes;
      const int64_t first =
          (column - block->packed_from) * block->packed_depth + block->first_packed_row * stride;
      job->tile(tile, element_at(block->panels, first, job->size), stride, column, width);
    }
  }
}

// One block of the depth, for the rows of one item.
typedef struct row_walk {
  const void *a;
  void *c;
  od_cursor cursor;
  const gemm_run *runs;
  int64_t run_count;
  int64_t depth;
  int64_t first_channel;
  void *gathered;
} row_walk;

// Finds the next `count` rows of A and C.
static void locate_rows(const gemm_job *job, row_walk *walk, int64_t count, const void **a,
                        void **c) {
  const od_loops *rows = &job->product->rows;
  const int64_t a_stride = od_loops_inner_stride(rows, OPERAND_A);
  const int64_t c_stride = od_loops_inner_stride(rows, OPERAND_C);
  for (int64_t row = 0, length; row < count; row += length) {
    length = od_cursor_run(&walk->cursor, rows, count - row);
    const void *first = element_at(walk->a, walk->cursor.offsets[OPERAND_A], job->size);
    int64_t stride = a_stride;
    if (job->gathers_a) {
      void *gathered = mutable_element_at(walk->gathered, row * walk->depth, job->size);
      for (int64_t i = 0, done = 0; i < walk->run_count; done += walk->runs[i++].length) {
        job->gemm->copy(element_at(first, walk->runs[i].offset, job->size), a_stride,
                        od_loops_inner_stride(&job->product->depth, OPERAND_A), length,
                        walk->runs[i].length, mutable_element_at(gathered, done, job->size),
                        walk->depth);
      }
      first = gathered;
      stride = walk->depth;
    }
    for (int64_t i = 0; i < length; i++) {
      a[row + i] = element_at(first, i * stride, job->size);
      c[row + i] =
          mutable_element_at(walk->c, walk->cursor.offsets[OPERAND_C] + i * c_stride, job->size);
    }
    od_cursor_advance(&walk->cursor, rows, length);
  }
}

static void multiply_rows(const gemm_job *job, row_walk *walk, int64_t rows, const b_block *block) {
  const gemm_run gathered_run = {0, block->depth};
  gemm_tile tile = {
      .runs = job->gathers_a ? &gathered_run : walk->runs,
      .run_count = job->gathers_a ? 1 : walk->run_count,
      .accumulates = block->first_depth > 0,
      .finish = block->first_depth + block->depth == job->product->depth.count ? job->finish : NULL,
      .first_channel = walk->first_channel,
      .c_ahead =
          GEMM_TILE_ROWS * od_loops_inner_stride(&job->product->rows, OPERAND_C) * job->size};
  for (; rows > 0; rows -= GROUP_ROWS) {
    const int64_t count = min_int(GROUP_ROWS, rows);
    const void *a[GROUP_ROWS];
    void *c[GROUP_ROWS];
    locate_rows(job, walk, count, a, c);
    for (int64_t row = 0; row < count; row += GEMM_TILE_ROWS) {
      tile.a = a + row;
      tile.c = c + row;
      tile.rows = min_int(GEMM_TILE_ROWS, count - row);
      multiply_tile(job, &tile, block);
    }
  }
}

// An item is a block of rows and of columns in one matrix, over the whole depth.
static void gemm_items(const void *context, int64_t begin, int64_t end, void *scratch) {
  const gemm_job *job = context;
  const contraction *product = job->product;
  gemm_run *runs = scratch;
  row_walk walk;
  walk.runs = runs;
  walk.gathered = (char *)scratch + job->runs_bytes;
  void *panels = (char *)walk.gathered + job->gathered_bytes;
  for (int64_t item = begin; item < end; item++) {
    od_cursor batch;
    od_cursor_seek(&batch, &product->batch, item / job->column_blocks / job->row_blocks);
    walk.a = element_at(product->a, batch.offsets[OPERAND_A], job->size);
    walk.c = mutable_element_at(product->c, batch.offsets[OPERAND_C], job->size);
    walk.first_channel = job->finish ? batch.offsets[OPERAND_C] % job->finish->channels : 0;
    const int64_t first_row = item / job->column_blocks % job->row_blocks * job->item_rows;
    b_block block = {.matrix = element_at(product->b, batch.offsets[OPERAND_B], job->size),
                     .first_column = item % job->column_blocks * job->block_columns};
    block.end_column = min_int(block.first_column + job->block_columns, product->columns);
    if (job->tile == job->gemm->panel_tile)
      block.whole_panels = (block.end_column - block.first_column) / job->panel_columns;
    for (; block.first_depth < product->depth.count; block.first_depth += job->block_depth) {
      walk.depth = block.depth =
          min_int(job->block_depth, product->depth.count - block.first_depth);
      prepare_block(job, batch.offsets[OPERAND_B], &block, panels);
      walk.run_count = list_runs(&product->depth, &block, runs);
      od_cursor_seek(&walk.cursor, &product->rows, first_row);
      multiply_rows(job, &walk, min_int(job->item_rows, product->rows.count - first_row), &block);
    }
  }
}

// Whether a panel tile would leave half of its lanes or more idle.
static bool is_narrow(const gemm_routines *gemm, int64_t columns) {
  return 2 * columns <= gemm->lanes;
}

// The size of the fewest equal blocks, of `most` at most and a multiple of `unit`, that cover
// `count`.
static int64_t even_block(int64_t count, int64_t most, int64_t unit) {
  const int64_t blocks = divide_up(count, max_int(most / unit, 1) * unit);
  return round_up(divide_up(count, blocks), unit);
}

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
  if (is_narrow(job->gemm, product->columns) && run >= job->lanes &&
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
  } else if (product->packed_b && product->packed_b->data) {
    job->packed_b = product->packed_b;
  } else if (is_row_major) {
    job->reads_b_in_place = is_small || product->rows.count <= FEW_ROWS;
    if (job->reads_b_in_place && is_wide) deepest = STREAMED_ROWS;
  }
  job->block_depth = even_block(depth->count, deepest, 1);
}

// Cuts C into items, enough for every thread to have some.
static void divide_work(gemm_job *job, int64_t threads) {
  const contraction *product = job->product;
  const int64_t rows = product->rows.count;
  int64_t columns = job->gemm->block_bytes / (job->block_depth * job->size);
  int64_t item_rows = MOST_ITEM_ROWS;
  const int64_t wanted = threads == 1 ? 1 : divide_up(2 * threads, product->batch.count);
  if (wanted > 1 && rows < product->columns) {
    columns = min_int(columns, divide_up(product->columns, wanted));
  }
  job->block_columns = even_block(product->columns, columns, job->panel_columns);
  job->column_blocks = divide_up(product->columns, job->block_columns);
  item_rows = min_int(
      item_rows, round_up(divide_up(rows, divide_up(wanted, job->column_blocks)), GEMM_TILE_ROWS));
  job->item_rows = even_block(rows, item_rows, GEMM_TILE_ROWS);
  job->row_blocks = divide_up(rows, job->item_rows);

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
  if (rows->count == 1) {
    const bool is_packed = product->packed_b && product->packed_b->data;
    return !is_packed && product->columns > 1 &&
           od_loops_inner_stride(&product->depth, OPERAND_B) == 1;
  }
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
  const finish *epilogue = product->finish;
  contraction transposed;
  if (prefers_transposed(product)) {
    transpose_product(product, &transposed);
    product = &transposed;
  }
  gemm_job job = new_job(gemm, product);
  choose_method(&job);
  if (job.tile == gemm->panel_tile) job.finish = product->finish;
  const double cost = (double)(product->batch.count * product->rows.count * product->columns) *
                      (double)product->depth.count / MULTIPLICATIONS_PER_COST;
  divide_work(&job, cost > TASK_COST ? od_compute_thread_count(call) : 1);
  const double item_cost = (double)job.item_rows * (double)job.block_columns *
                           (double)product->depth.count / MULTIPLICATIONS_PER_COST;
  OD_TRY(parallel_items(call, product->batch.count * job.row_blocks * job.column_blocks, item_cost,
                        job.runs_bytes + job.gathered_bytes + job.panels_bytes, gemm_items, &job));
  return epilogue && !job.finish ? finish_afterwards(call, epilogue) : OD_OK;
}

void gemm_multiply_packed(const gemm_routines *gemm, const packed_product *product) {
  const int64_t depth = product->depth, columns = product->columns, width = gemm->panel_columns;
  const int64_t whole_panels = columns / width;
  const gemm_run run = {0, depth};
  const void *a[GEMM_TILE_ROWS];
  void *c[GEMM_TILE_ROWS];
  gemm_tile tile = {.a = a, .c = c, .runs = &run, .run_count = 1, .finish = product->finish};
  for (int64_t row = 0; row < product->rows; row += GEMM_TILE_ROWS) {
    tile.rows = min_int(GEMM_TILE_ROWS, product->rows - row);
    for (int64_t i = 0; i < tile.rows; i++) {
      a[i] = product->a + (row + i) * depth;
      c[i] = product->c + (row + i) * columns;
    }
    const int64_t done = tile.rows == GEMM_TILE_ROWS ? whole_panels : 0;
    if (done) gemm->whole_tiles(&tile, product->packed_b, width, width * depth, 0, done);
    for (int64_t column = done * width; column < columns; column += width) {
      const int64_t count = min_int(width, columns - column);
      gemm->panel_tile(&tile, product->packed_b + column * depth,
                       (count + gemm->lanes - 1) & -gemm->lanes, column, count);
    }
  }
}

od_status gemm_pack_constant(const gemm_routines *gemm, const contraction *product,
                             packed_matrices *out) {
  out->data = NULL;
  const int64_t depth = product->depth.count;
  if (!gemm || is_narrow(gemm, product->columns) || depth == 0 || product->batch.count == 0)
    return OD_OK;
  const gemm_job job = new_job(gemm, product);
  // Under twice the size of a tensor that exists, so none of this overflows.
  out->source_stride = od_loops_inner_stride(&product->batch, OPERAND_B);
  out->packed_stride = round_up(product->columns, gemm->lanes) * depth;
  const int64_t bytes = product->batch.count * out->packed_stride * job.size;
  out->data = aligned_alloc(CACHE_LINE, (size_t)round_up(bytes, CACHE_LINE));
  if (!out->data) return od_out_of_memory();
  for (int64_t i = 0; i < product->batch.count; i++) {
    const b_block whole = {.matrix = element_at(product->b, i * out->source_stride, job.size),
                           .depth = depth,
                           .end_column = product->columns};
    pack_panels(&job, &whole, mutable_element_at(out->data, i * out->packed_stride, job.size));
  }
  return OD_OK;
}
