// MatMulNBits. Each row of the weights is a column of the product.
#include "plugins/cpu/common/quantized_products.h"

enum { INPUT_WEIGHTS = 1, INPUT_SCALES, INPUT_ZERO_POINTS, INPUT_BIAS };
enum { SLAB_BYTES = 512 << 10, LEAST_SLAB_COLUMNS = 64 };

typedef struct slab {
  const quantized_routines *routines;
  const od_compute *call;
  int64_t size;  // Of a wide element.
  int64_t blocks, block_size;
  int64_t first_column;
  const void *scales;
  void *decoded;  // Whole blocks for each column.
} slab;

static void decode_columns(const void *context, int64_t begin, int64_t end, void *scratch) {
  (void)scratch;
  const slab *self = context;
  const od_tensor *const *inputs = self->call->inputs;
  const od_tensor *zero_points = inputs[INPUT_ZERO_POINTS];
  for (int64_t i = begin; i < end; i++) {
    const int64_t column = self->first_column + i;
    const weight_row row = {
        element_at(inputs[INPUT_WEIGHTS]->data, column, self->blocks * self->block_size / 2),
        zero_points ? element_at(zero_points->data, column, zero_points->dims[1]) : NULL,
        element_at(self->scales, column * self->blocks, self->size), self->blocks,
        self->block_size};
    self->routines->decode_nibbles(
        &row, mutable_element_at(self->decoded, i * self->blocks * self->block_size, self->size));
  }
}

static void add_bias(wide_type type, const void *bias, int64_t rows, int64_t columns, void *y) {
  for (int64_t first = 0; first < rows * columns; first += columns) {
    for (int64_t j = 0; j < columns; j++) {
      if (type == WIDE_FLOAT64) {
        ((double *)y)[first + j] += ((const double *)bias)[j];
      } else {
        ((float *)y)[first + j] += ((const float *)bias)[j];
      }
    }
  }
}

od_status matmul_nbits_compute(void *kernel, od_compute *call) {
  const od_tensor *a = call->inputs[0], *weights = call->inputs[INPUT_WEIGHTS];
  const wide_type type = wide_type_of(a->dtype);
  slab self = {kernel, call, wide_size(type), weights->dims[1], 2 * weights->dims[2], 0,
               NULL,   NULL};
  const int64_t columns = weights->dims[0], rows = call->outputs[0]->count / columns;
  const int64_t depth = a->dims[a->rank - 1], padded_depth = self.blocks * self.block_size;
  const int64_t slab_columns = min_int(
      columns, round_up(SLAB_BYTES / self.size / (padded_depth + 1) + 1, LEAST_SLAB_COLUMNS));
  const void *x, *bias;
  void *y;
  OD_TRY(widen_input(call, a, &x));
  OD_TRY(widen_input(call, call->inputs[INPUT_SCALES], &self.scales));
  OD_TRY(widen_optional_input(call, call->inputs[INPUT_BIAS], &bias));
  OD_TRY(widen_output(call, call->outputs[0], &y));
  OD_TRY(scratch_elements(call, slab_columns * padded_depth, self.size, &self.decoded));
  for (; self.first_column < columns; self.first_column += slab_columns) {
    contraction product;
    contraction_init(&product, type, x, self.decoded,
                     mutable_element_at(y, self.first_column, self.size));
    od_loops_append(&product.rows, rows, depth, 0, columns);
    od_loops_append(&product.depth, depth, 1, 1, 0);
    product.columns = min_int(slab_columns, columns - self.first_column);
    product.b_column_stride = padded_depth;
    OD_TRY(od_compute_check_cancelled(call));
    OD_TRY(parallel_items(call, product.columns, (double)padded_depth, 0, decode_columns, &self));
    OD_TRY(contract(call, self.routines->gemm, &product));
  }
  if (bias) add_bias(type, bias, rows, columns, y);
  narrow_output(call->outputs[0], y);
  return OD_OK;
}
