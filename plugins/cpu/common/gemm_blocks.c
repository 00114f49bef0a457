// Packs the blocks of B, and leads the tiles over them.
#include "plugins/cpu/common/gemm_job.h"

// A block of one B. Columns from `packed_from` on are read from panels of `packed_depth` rows.
typedef struct b_block {
  const void *matrix;
  int64_t first_depth, depth;
  int64_t first_column, end_column;
  int64_t whole_panels;  // Zero unless it is for panel tiles.
  int64_t packed_from;
  const void *panels;
  void *unfilled_panels;  // Where the whole panels go, if they are still to be packed in passing.
  int64_t packed_depth, first_packed_row;
  int64_t next_bytes;  // From a packed panel to that of the item's next block; or zero.
} b_block;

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
    if (packs_whole_rows && !block->unfilled_panels) {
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
static void prepare_block(const gemm_job *job, int64_t b_offset, int64_t rows, b_block *block,
                          void *panels) {
  const packed_matrices *packed = job->packed_b;
  if (packed) {
    const int64_t matrix = b_offset ? b_offset / packed->source_stride : 0;
    block->panels = element_at(packed->panels.data, matrix * packed->packed_stride, job->size);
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
  block->unfilled_panels = job->packs_in_passing && rows > GEMM_TILE_ROWS ? panels : NULL;
  if (block->packed_from + (block->unfilled_panels ? block->whole_panels * job->panel_columns : 0) <
      block->end_column)
    pack_panels(job, block, panels);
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

static void multiply_from(const gemm_job *job, const gemm_tile *tile, const b_block *block,
                          int64_t column) {
  const contraction *product = job->product;
  for (; column < block->end_column; column += job->panel_columns) {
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

typedef struct row_group {
  int64_t count;
  const void *a[GROUP_ROWS];
  void *c[GROUP_ROWS];
} row_group;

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

static void select_rows(const gemm_job *job, gemm_tile *tile, const row_group *group,
                        int64_t first) {
  tile->a = group->a + first;
  tile->c = group->c + first;
  tile->rows = min_int(job->tile_rows, group->count - first);
}

// Does the whole panels one by one, each for all the rows while it is in the L1 cache. Returns
// the column after them.
static int64_t multiply_and_pack(const gemm_job *job, gemm_tile *tile, const row_group *group,
                                 const b_block *block, bool keeps_panels) {
  const int64_t width = job->panel_columns;
  const int64_t stride = od_loops_inner_stride(&job->product->depth, OPERAND_B);
  int64_t column = block->first_column;
  for (int64_t i = 0; i < block->whole_panels; i++, column += width) {
    void *panel = mutable_element_at(block->unfilled_panels,
                                     keeps_panels * i * width * block->depth, job->size);
    select_rows(job, tile, group, 0);
    job->gemm->packing_tile(
        tile, element_at(block->matrix, block->first_depth * stride + column, job->size), stride,
        column, panel);
    for (int64_t row = GEMM_TILE_ROWS; row < group->count; row += GEMM_TILE_ROWS) {
      select_rows(job, tile, group, row);
      if (tile->rows == GEMM_TILE_ROWS) {
        job->gemm->whole_tiles(tile, panel, width, 0, column, 1);
      } else {
        job->tile(tile, panel, width, column, width);
      }
    }
  }
  return column;
}

// Which operand the tiles of a block fetch for later ones, and how much of it at each step.
typedef struct prefetch_plan {
  int operand;
  int64_t step;  // Zero for none.
  int64_t column_bytes;
  int64_t distance;  // From the tile's own rows of A or C, or from the panels of B.
} prefetch_plan;

// With few rows, the weights come from memory and matter most. With many, it is the next rows of A
// or of C, whichever are longer, if they are contiguous.
static prefetch_plan plan_prefetch(const gemm_job *job, const row_walk *walk, int64_t rows,
                                   const b_block *block) {
  const int64_t later_tiles = (rows - 1) / GEMM_TILE_ROWS,
                panel_bytes = job->panel_columns * job->size;
  if (!job->packed_b || !later_tiles) return (prefetch_plan){0};
  if (block->next_bytes && rows <= FEW_ROWS) {
    return (prefetch_plan){OPERAND_B, min_int(CACHE_LINE, divide_up(panel_bytes, later_tiles)),
                           block->packed_depth * job->size,
                           block->next_bytes + block->first_packed_row * panel_bytes};
  }
  const int64_t columns = block->end_column - block->first_column;
  const int operand = block->depth > columns ? OPERAND_A : OPERAND_C;
  const int64_t length = operand == OPERAND_A ? block->depth : columns;
  if (walk->run_count > 1 || job->gathers_a ||
      od_loops_inner_stride(&job->product->rows, operand) != length)
    return (prefetch_plan){0};
  const int64_t bytes = GEMM_TILE_ROWS * length * job->size,
                column_bytes = bytes / round_up(columns, job->panel_columns);
  const int64_t step = divide_up(column_bytes * job->panel_columns, block->depth);
  if (step > CACHE_LINE) return (prefetch_plan){0};
  return (prefetch_plan){operand, step, column_bytes, bytes - block->first_column * column_bytes};
}

// The first tile waits for what is missing of its own panels.
static void aim_prefetch(const prefetch_plan *plan, const b_block *block, int64_t row,
                         gemm_tile *tile) {
  if (!plan->step || !row) return;
  const void *origin = plan->operand == OPERAND_A ? tile->a[0] : tile->c[0];
  if (plan->operand == OPERAND_B)
    origin = address_at(block->panels, (row / GEMM_TILE_ROWS - 1) * plan->step * block->depth);
  tile->prefetch =
      (gemm_prefetch){address_at(origin, plan->distance), plan->column_bytes, plan->step};
}

static void multiply_rows(const gemm_job *job, row_walk *walk, int64_t rows, const b_block *block) {
  const gemm_run gathered_run = {0, block->depth};
  gemm_tile tile = {
      .runs = job->gathers_a ? &gathered_run : walk->runs,
      .run_count = job->gathers_a ? 1 : walk->run_count,
      .accumulates = block->first_depth > 0,
      .finish = block->first_depth + block->depth == job->product->depth.count ? job->finish : NULL,
      .first_channel = walk->first_channel,
      .c_ahead = job->c_ahead};
  const prefetch_plan plan = plan_prefetch(job, walk, rows, block);
  if (plan.operand == OPERAND_C) tile.c_ahead = 0;
  row_group group;
  for (int64_t done = 0; done < rows; done += group.count) {
    group.count = min_int(GROUP_ROWS, rows - done);
    locate_rows(job, walk, group.count, group.a, group.c);
    const bool packs = done == 0 && block->unfilled_panels;
    const int64_t packed_to =
        packs ? multiply_and_pack(job, &tile, &group, block, rows > group.count) : 0;
    for (int64_t row = 0; row < group.count; row += job->tile_rows) {
      select_rows(job, &tile, &group, row);
      aim_prefetch(&plan, block, done + row, &tile);
      multiply_from(job, &tile, block,
                    packs ? packed_to : multiply_whole_panels(job, &tile, block));
    }
  }
}

// Gives the step to the next block of a packed B, which is deeper or else starts further right.
static int64_t bytes_to_next_block(const gemm_job *job, const b_block *block, int64_t end_column) {
  const int64_t depth = job->product->depth.count;
  if (!job->packed_b) return 0;
  if (block->first_depth + block->depth < depth)
    return block->depth * job->panel_columns * job->size;
  if (block->end_column == end_column) return 0;
  return (job->block_columns * depth - block->first_depth * job->panel_columns) * job->size;
}

void gemm_items(const void *context, int64_t begin, int64_t end, void *scratch) {
  const gemm_job *job = context;
  const contraction *product = job->product;
  gemm_run *runs = scratch;
  row_walk walk;
  walk.runs = runs;
  walk.gathered = (char *)scratch + job->runs_bytes;
  void *panels = (char *)walk.gathered + job->gathered_bytes;
  for (int64_t item = begin; item < end; item++) {
    od_cursor batch;
    od_cursor_seek(&batch, &product->batch, item / job->items_across / job->items_down);
    walk.a = element_at(product->a, batch.offsets[OPERAND_A], job->size);
    walk.c = mutable_element_at(product->c, batch.offsets[OPERAND_C], job->size);
    walk.first_channel = job->finish ? batch.offsets[OPERAND_C] % job->finish->channels : 0;
    const int64_t first_row = item / job->items_across % job->items_down * job->item_rows;
    const int64_t rows = min_int(job->item_rows, product->rows.count - first_row);
    b_block block = {.first_column = item % job->items_across * job->item_columns};
    const int64_t end_column = min_int(block.first_column + job->item_columns, product->columns);
    if (!job->packed_b) block.matrix = element_at(product->b, batch.offsets[OPERAND_B], job->size);
    while (block.first_column < end_column) {
      block.end_column = min_int(block.first_column + job->block_columns, end_column);
      if (job->tile == job->gemm->panel_tile)
        block.whole_panels = (block.end_column - block.first_column) / job->panel_columns;
      walk.depth = block.depth =
          min_int(job->block_depth, product->depth.count - block.first_depth);
      block.next_bytes = bytes_to_next_block(job, &block, end_column);
      prepare_block(job, batch.offsets[OPERAND_B], rows, &block, panels);
      walk.run_count = list_runs(&product->depth, &block, runs);
      od_cursor_seek(&walk.cursor, &product->rows, first_row);
      multiply_rows(job, &walk, rows, &block);
      block.first_depth += block.depth;
      if (block.first_depth < product->depth.count) continue;
      block.first_depth = 0;
      block.first_column = block.end_column;
    }
  }
}

static int64_t packed_matrix_elements(const gemm_job *job) {
  // Under twice the size of a tensor that exists, so this does not overflow.
  return round_up(job->product->columns, job->lanes) * job->product->depth.count;
}

static void pack_matrices_of(const void *context, void *packed) {
  const gemm_job *job = context;
  const contraction *product = job->product;
  const int64_t stride = od_loops_inner_stride(&product->batch, OPERAND_B);
  for (int64_t i = 0; i < product->batch.count; i++) {
    const b_block whole = {.matrix = element_at(product->b, i * stride, job->size),
                           .depth = product->depth.count,
                           .end_column = product->columns};
    pack_panels(job, &whole,
                mutable_element_at(packed, i * packed_matrix_elements(job), job->size));
  }
}

od_status gemm_pack_constant(const gemm_routines *gemm, weight_source source,
                             const contraction *product, packed_matrices *out) {
  *out = (packed_matrices){0};
  const od_loops *depth = &product->depth;
  if (!gemm || gemm_is_narrow(gemm, product->columns) || !depth->count || !product->batch.count)
    return OD_OK;
  const gemm_job job = gemm_new_job(gemm, product);
  out->source_stride = od_loops_inner_stride(&product->batch, OPERAND_B);
  out->packed_stride = packed_matrix_elements(&job);
  const int64_t bytes = product->batch.count * out->packed_stride * job.size;
  return pack_weight(source, &(weight_layout){bytes, pack_matrices_of, &job}, &out->panels);
}
