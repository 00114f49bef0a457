// MatMulInteger. Each term is at most 255², so float32 holds a sum of EXACT_DEPTH of them exactly.
#include "opdock/sdk/matmul.h"
#include "plugins/cpu/common/quantized_products.h"

enum { EXACT_DEPTH = 256, SLAB_COLUMNS = 256, SLAB_ROWS = 512 };

// An operand, as unsigned bytes: flipping the top bit of an int8 adds 128 to it.
typedef struct byte_matrix {
  const uint8_t *data;
  uint8_t flip;
  const od_tensor *zero_points;  // Or null.
  int64_t first_line;            // The index of its first row or column, among those of its batch.
} byte_matrix;

static byte_matrix operand_at(const od_compute *call, int index, int64_t offset, int64_t depth) {
  const od_tensor *tensor = call->inputs[index];
  return (byte_matrix){(const uint8_t *)tensor->data + offset, tensor->dtype == OD_INT8 ? 0x80 : 0,
                       call->inputs[2 + index], offset / depth};
}

static float zero_point_of(const byte_matrix *matrix, int64_t line) {
  const od_tensor *points = matrix->zero_points;
  if (!points) return matrix->flip;
  return (float)(((const uint8_t *)points->data)[(matrix->first_line + line) % points->count] ^
                 matrix->flip);
}

// Some rows of A and C, and some columns of B and C, over at most EXACT_DEPTH of the depth.
typedef struct slab {
  const quantized_routines *routines;
  od_matmul plan;
  byte_matrix a, b;
  uint32_t *c;  // Unsigned, so that a sum that is too large wraps.
  int64_t first_row, rows, first_depth, depth, first_column, columns;
  float *decoded_a, *decoded_b, *sums;
  float column_zero_points[SLAB_COLUMNS];
} slab;

static void decode_a(const void *context, int64_t begin, int64_t end, void *scratch) {
  (void)scratch;
  const slab *self = context;
  for (int64_t i = begin; i < end; i++) {
    const int64_t row = self->first_row + i;
    const float zero_point = zero_point_of(&self->a, row);
    self->routines->decode_bytes(self->a.data + row * self->plan.depth + self->first_depth,
                                 self->a.flip, &zero_point, 0, self->decoded_a + i * self->depth,
                                 self->depth);
  }
}

static void decode_b(const void *context, int64_t begin, int64_t end, void *scratch) {
  (void)scratch;
  const slab *self = context;
  for (int64_t i = begin; i < end; i++) {
    self->routines->decode_bytes(
        self->b.data + (self->first_depth + i) * self->plan.columns + self->first_column,
        self->b.flip, self->column_zero_points, 1, self->decoded_b + i * self->columns,
        self->columns);
  }
}

static void add_sums(const void *context, int64_t begin, int64_t end, void *scratch) {
  (void)scratch;
  const slab *self = context;
  const int64_t columns = self->columns;
  for (int64_t i = begin; i < end; i++) {
    uint32_t *c = self->c + (self->first_row + i) * self->plan.columns + self->first_column;
    const float *sums = self->sums + i * columns;
    for (int64_t j = 0; j < columns; j++) c[j] += (uint32_t)(int32_t)sums[j];
  }
}

static od_status multiply_slab(od_compute *call, slab *self) {
  for (int64_t j = 0; j < self->columns; j++)
    self->column_zero_points[j] = zero_point_of(&self->b, self->first_column + j);
  OD_TRY(parallel_items(call, self->depth, (double)self->columns, 0, decode_b, self));
  contraction product;
  contraction_init(&product, WIDE_FLOAT32, self->decoded_a, self->decoded_b, self->sums);
  od_loops_append(&product.rows, self->rows, self->depth, 0, self->columns);
  od_loops_append(&product.depth, self->depth, 1, self->columns, 0);
  product.columns = self->columns;
  product.b_column_stride = 1;
  OD_TRY(contract(call, self->routines->gemm, &product));
  return parallel_items(call, self->rows, (double)self->columns, 0, add_sums, self);
}

static od_status multiply_rows(od_compute *call, slab *self) {
  const od_matmul *plan = &self->plan;
  for (self->first_depth = 0; self->first_depth < plan->depth; self->first_depth += EXACT_DEPTH) {
    self->depth = min_int(EXACT_DEPTH, plan->depth - self->first_depth);
    OD_TRY(od_compute_check_cancelled(call));
    OD_TRY(parallel_items(call, self->rows, (double)self->depth, 0, decode_a, self));
    for (self->first_column = 0; self->first_column < plan->columns;
         self->first_column += SLAB_COLUMNS) {
      self->columns = min_int(SLAB_COLUMNS, plan->columns - self->first_column);
      OD_TRY(multiply_slab(call, self));
    }
  }
  return OD_OK;
}

static od_status reserve_slab(od_compute *call, slab *self) {
  const int64_t rows = min_int(SLAB_ROWS, self->plan.rows);
  const int64_t depth = min_int(EXACT_DEPTH, self->plan.depth);
  const int64_t columns = min_int(SLAB_COLUMNS, self->plan.columns);
  OD_TRY(scratch_elements(call, rows * depth, sizeof(float), (void **)&self->decoded_a));
  OD_TRY(scratch_elements(call, depth * columns, sizeof(float), (void **)&self->decoded_b));
  return scratch_elements(call, rows * columns, sizeof(float), (void **)&self->sums);
}

od_status matmul_integer_compute(void *kernel, od_compute *call) {
  slab self = {.routines = kernel};
  od_matmul *plan = &self.plan;
  OD_TRY(od_matmul_plan_call((od_matmul_attrs){0}, call, plan));
  OD_TRY(call->host->tensor_zero(call->outputs[0]));
  if (!plan->depth) return OD_OK;
  // With one B, the matrices of A are one tall matrix.
  if (call->inputs[1]->count == plan->depth * plan->columns) {
    plan->rows *= plan->batch.count;
    od_loops_init(&plan->batch);
  }
  OD_TRY(reserve_slab(call, &self));
  for (int64_t matrix = 0; matrix < plan->batch.count; matrix++) {
    od_cursor batch;
    od_cursor_seek(&batch, &plan->batch, matrix);
    self.a = operand_at(call, 0, batch.offsets[0], plan->depth);
    self.b = operand_at(call, 1, batch.offsets[1], plan->depth);
    self.c = (uint32_t *)call->outputs[0]->data + matrix * plan->rows * plan->columns;
    for (self.first_row = 0; self.first_row < plan->rows; self.first_row += SLAB_ROWS) {
      self.rows = min_int(SLAB_ROWS, plan->rows - self.first_row);
      OD_TRY(multiply_rows(call, &self));
    }
  }
  return OD_OK;
}
