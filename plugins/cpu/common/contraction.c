#include "plugins/cpu/common/contraction.h"

#include "plugins/cpu/common/gemm.h"

enum {
  COLUMN_BLOCK = 64,
  DEPTH_BLOCK = 256,  // Sums this long are added to the total as one term, for accuracy.
  // With fewer multiplications than this in each matrix, setting up tiles costs more than it saves.
  LEAST_FOR_GEMM = 32
};

void contraction_init(contraction *product, wide_type type, const void *a, const void *b, void *c) {
  product->type = type;
  product->a = a;
  product->b = b;
  product->c = c;
  od_loops_init(&product->batch);
  od_loops_init(&product->rows);
  od_loops_init(&product->depth);
  product->columns = 1;
  product->b_column_stride = 0;
  product->packed_b = NULL;
  product->finish = NULL;
}

void contraction_add_axis(contraction *product, int64_t size, int64_t a_stride, int64_t b_stride,
                          int64_t c_stride) {
  od_loops_append(b_stride ? &product->batch : &product->rows, size, a_stride, b_stride, c_stride);
}

// Writes up to COLUMN_BLOCK neighbours in one row of C. `at` has each operand's first element.
typedef void (*plain_row_fn)(const contraction *product, const int64_t *at, int64_t width);

#define DEFINE_PLAIN_ROW(name, Element, Sum)                                                     \
  static void name(const contraction *product, const int64_t *at, int64_t width) {               \
    const Element *a = product->a;                                                               \
    const Element *b = product->b;                                                               \
    Sum totals[COLUMN_BLOCK];                                                                    \
    Sum sums[COLUMN_BLOCK];                                                                      \
    for (int64_t j = 0; j < width; j++) totals[j] = sums[j] = 0;                                 \
    od_cursor depth;                                                                             \
    od_cursor_seek(&depth, &product->depth, 0);                                                  \
    for (int64_t k = 1; k <= product->depth.count; k++) {                                        \
      const Sum factor = a[at[OPERAND_A] + depth.offsets[OPERAND_A]];                            \
      const Element *row = &b[at[OPERAND_B] + depth.offsets[OPERAND_B]];                         \
      for (int64_t j = 0; j < width; j++) sums[j] += factor * row[j * product->b_column_stride]; \
      od_cursor_advance(&depth, &product->depth, 1);                                             \
      if (k % DEPTH_BLOCK != 0) continue;                                                        \
      for (int64_t j = 0; j < width; j++) totals[j] += sums[j], sums[j] = 0;                     \
    }                                                                                            \
    Element *c = (Element *)product->c + at[OPERAND_C];                                          \
    for (int64_t j = 0; j < width; j++) c[j] = (Element)(totals[j] + sums[j]);                   \
  }

DEFINE_PLAIN_ROW(plain_row_float32, float, double)
DEFINE_PLAIN_ROW(plain_row_float64, double, double)
DEFINE_PLAIN_ROW(plain_row_integer, uint64_t, uint64_t)

static void plain_items(const void *context, int64_t begin, int64_t end, void *scratch) {
  (void)scratch;
  static const plain_row_fn rows[WIDE_TYPE_COUNT] = {plain_row_float32, plain_row_float64,
                                                     plain_row_integer, plain_row_integer};
  const contraction *product = context;
  od_cursor batch;
  od_cursor row;
  od_cursor_seek(&batch, &product->batch, begin / product->rows.count);
  od_cursor_seek(&row, &product->rows, begin % product->rows.count);
  for (int64_t item = begin; item < end; item++) {
    for (int64_t column = 0; column < product->columns; column += COLUMN_BLOCK) {
      const int64_t at[] = {batch.offsets[OPERAND_A] + row.offsets[OPERAND_A],
                            batch.offsets[OPERAND_B] + column * product->b_column_stride,
                            batch.offsets[OPERAND_C] + row.offsets[OPERAND_C] + column};
      rows[product->type](product, at, min_int(COLUMN_BLOCK, product->columns - column));
    }
    od_cursor_advance(&row, &product->rows, 1);
    if ((item + 1) % product->rows.count == 0) od_cursor_advance(&batch, &product->batch, 1);
  }
}

void contract_plainly(const contraction *product) {
  plain_items(product, 0, product->batch.count * product->rows.count, NULL);
}

od_status contract(od_compute *call, const gemm_routines *gemm, const contraction *product) {
  const double row_cost = (double)product->columns * (double)product->depth.count;
  const double cost = row_cost * (double)product->rows.count;
  if (gemm && product->batch.count > 0 &&
      cost >= (contraction_is_packed(product) ? 1 : LEAST_FOR_GEMM)) {
    return gemm_contract(call, gemm, product);
  }
  OD_TRY(parallel_items(call, product->batch.count * product->rows.count, row_cost, 0, plain_items,
                        product));
  return product->finish ? finish_afterwards(call, product->finish) : OD_OK;
}
