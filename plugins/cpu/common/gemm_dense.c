// The products that need no blocking or threads.
#include "plugins/cpu/common/gemm_job.h"

void gemm_multiply_dense(const gemm_routines *gemm, const dense_product *product) {
  const int64_t depth = product->depth, columns = product->columns, width = gemm->panel_columns;
  const int64_t size = product->size, whole_panels = columns / width;
  const int64_t column_step = product->is_packed ? depth : 1;
  const gemm_run run = {0, depth};
  const void *a[GEMM_TILE_ROWS];
  void *c[GEMM_TILE_ROWS];
  gemm_tile tile = {.a = a, .c = c, .runs = &run, .run_count = 1, .finish = product->finish};
  for (int64_t row = 0; row < product->rows; row += GEMM_TILE_ROWS) {
    tile.rows = min_int(GEMM_TILE_ROWS, product->rows - row);
    for (int64_t i = 0; i < tile.rows; i++) {
      a[i] = element_at(product->a, (row + i) * (depth + product->a_gap), size);
      c[i] = mutable_element_at(product->c, (row + i) * (columns + product->c_gap), size);
    }
    const int64_t done = tile.rows == GEMM_TILE_ROWS ? whole_panels : 0;
    if (done) {
      gemm->whole_tiles(&tile, product->b, product->is_packed ? width : columns,
                        width * column_step, 0, done);
    }
    for (int64_t column = done * width; column < columns; column += width) {
      const int64_t count = min_int(width, columns - column);
      const int64_t stride =
          product->is_packed ? (count + gemm->lanes - 1) & -gemm->lanes : columns;
      gemm->panel_tile(&tile, element_at(product->b, column * column_step, size), stride, column,
                       count);
    }
  }
}

void gemm_multiply_row(const gemm_routines *gemm, const dense_product *product, strided_matrix b) {
  const gemm_run run = {0, product->depth};
  const void *a[GEMM_TILE_ROWS] = {product->a};
  void *c[GEMM_TILE_ROWS] = {product->c};
  gemm_tile tile = {.a = a, .c = c, .rows = 1, .runs = &run, .run_count = 1};
  if (b.column_stride == 1) {
    gemm->row_tile(&tile, b.data, b.row_stride, 0, product->columns);
    return;
  }
  // The columns of B take the place of A, and the row of A is their one column.
  for (int64_t column = 0; column < product->columns; column += GEMM_TILE_ROWS) {
    tile.rows = min_int(GEMM_TILE_ROWS, product->columns - column);
    for (int64_t i = 0; i < tile.rows; i++) {
      a[i] = element_at(b.data, (column + i) * b.column_stride, product->size);
      c[i] = mutable_element_at(product->c, column + i, product->size);
    }
    gemm->dot_tile(&tile, product->a, 1, 0, 1);
  }
}

void gemm_pack_matrix(const gemm_routines *gemm, strided_matrix b, int64_t depth, int64_t columns,
                      int64_t size, void *packed) {
  for (int64_t column = 0; column < columns; column += gemm->panel_columns) {
    const int64_t width = min_int(gemm->panel_columns, columns - column);
    const int64_t stride = round_up(width, gemm->lanes);
    void *panel = mutable_element_at(packed, column * depth, size);
    if (stride != width) memset(panel, 0, (size_t)(stride * depth * size));
    gemm->copy(element_at(b.data, column * b.column_stride, size), b.row_stride, b.column_stride,
               depth, width, panel, stride);
  }
}

bool gemm_multiply_if_small(const gemm_routines *gemm, const contraction *product) {
  const od_loops *rows = &product->rows, *depth = &product->depth;
  const int64_t columns = product->columns, size = wide_size(product->type);
  const bool is_packed = contraction_is_packed(product);
  const bool is_small =
      depth->count * columns * size <= SMALL_B_BYTES &&
      rows->count * columns < (int64_t)LEAST_SHARED_COST * MULTIPLICATIONS_PER_COST / depth->count;
  if (!is_small || product->batch.count > 1 || rows->rank > 1 || depth->rank > 1 ||
      depth->strides[0][OPERAND_A] != 1 || rows->strides[0][OPERAND_A] != depth->count ||
      rows->strides[0][OPERAND_C] != columns || depth->count > gemm->block_depth) {
    return false;
  }
  if (!is_packed && (product->b_column_stride != 1 || depth->strides[0][OPERAND_B] != columns ||
                     (columns & (gemm->lanes - 1)))) {
    return false;
  }
  gemm_multiply_dense(
      gemm, &(dense_product){product->a, is_packed ? product->packed_b->panels.data : product->b,
                             product->c, rows->count, depth->count, columns, size, is_packed,
                             product->finish, 0, 0});
  return true;
}
