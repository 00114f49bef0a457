// Each row of the weights is a column of the product.
#include "plugins/cpu/common/matmul_nbits.h"

enum { INPUT_WEIGHTS = 1, INPUT_SCALES, INPUT_ZERO_POINTS, INPUT_BIAS };
enum { SLAB_BYTES = 512 << 10, LEAST_SLAB_COLUMNS = 64 };

// Up to this many rows, decoding the weights for each row is faster than packing them.
enum { MOST_STREAMED_ROWS = 8, STREAMED_COLUMNS = 128 };

typedef struct nbits_job {
  const nbits_routines *routines;
  const od_tensor *const *inputs;
  wide_type type;
  int64_t rows, depth, columns;
  int64_t blocks, block_size;
  const void *x;
  void *y;
  int64_t first_column;  // Of the slab.
  void *decoded;         // The slab: whole blocks for each column.
} nbits_job;

// The scales of 16-bit floats are widened into `scratch`, for `count` columns.
static weight_row weights_at(const nbits_job *job, int64_t column, int64_t count, void *scratch) {
  const od_tensor *zero_points = job->inputs[INPUT_ZERO_POINTS], *given = job->inputs[INPUT_SCALES];
  const void *scales =
      element_at(given->data, column * job->blocks, (int64_t)od_dtype_size(given->dtype));
  if (!dtype_is_wide(given->dtype)) {
    widen_with(job->routines->halves, given->dtype, scales, scratch, count * job->blocks);
    scales = scratch;
  }
  return (weight_row){
      element_at(job->inputs[INPUT_WEIGHTS]->data, column, job->blocks * job->block_size / 2),
      zero_points ? element_at(zero_points->data, column, zero_points->dims[1]) : NULL, scales,
      job->blocks, job->block_size};
}

static int64_t scale_bytes(const nbits_job *job, int64_t columns) {
  const bool widens = !dtype_is_wide(job->inputs[INPUT_SCALES]->dtype);
  return widens ? columns * job->blocks * (int64_t)sizeof(float) : 0;
}

static void decode_columns(const void *context, int64_t begin, int64_t end, void *scratch) {
  const nbits_job *job = context;
  const int64_t column_bytes = job->blocks * job->block_size * wide_size(job->type);
  for (int64_t i = begin; i < end; i++) {
    const weight_row row = weights_at(job, job->first_column + i, 1, scratch);
    job->routines->decode_nibbles(&row, mutable_element_at(job->decoded, i, column_bytes));
  }
}

static od_status multiply_in_slabs(od_compute *call, nbits_job *job) {
  const int64_t size = wide_size(job->type), padded_depth = job->blocks * job->block_size;
  const int64_t slab_columns = min_int(
      job->columns, round_up(SLAB_BYTES / size / (padded_depth + 1) + 1, LEAST_SLAB_COLUMNS));
  OD_TRY(scratch_elements(call, slab_columns * padded_depth, size, &job->decoded));
  for (; job->first_column < job->columns; job->first_column += slab_columns) {
    contraction product;
    contraction_init(&product, job->type, job->x, job->decoded,
                     mutable_element_at(job->y, job->first_column, size));
    od_loops_append(&product.rows, job->rows, job->depth, 0, job->columns);
    od_loops_append(&product.depth, job->depth, 1, 1, 0);
    product.columns = min_int(slab_columns, job->columns - job->first_column);
    product.b_column_stride = padded_depth;
    OD_TRY(od_compute_check_cancelled(call));
    if (job->depth) {
      OD_TRY(parallel_items(call, product.columns, (double)padded_depth, scale_bytes(job, 1),
                            decode_columns, job));
    }
    OD_TRY(contract(call, job->routines->gemm, &product));
  }
  return OD_OK;
}

static void stream_columns(const void *context, int64_t begin, int64_t end, void *scratch) {
  const nbits_job *job = context;
  for (int64_t item = begin; item < end; item++) {
    const int64_t column = item * STREAMED_COLUMNS;
    const int64_t count = min_int(STREAMED_COLUMNS, job->columns - column);
    const weight_row weights = weights_at(job, column, count, scratch);
    for (int64_t row = 0; row < job->rows; row++) {
      job->routines->row_product((const float *)job->x + row * job->depth, &weights, count,
                                 (float *)job->y + row * job->columns + column);
    }
  }
}

static bool can_stream(const nbits_job *job) {
  return job->routines->gemm && job->rows <= MOST_STREAMED_ROWS && job->depth &&
         job->depth % job->block_size == 0 && job->block_size >= 2 * job->routines->gemm->lanes;
}

static od_status multiply_by_rows(od_compute *call, nbits_job *job) {
  const int64_t lanes = job->routines->gemm->lanes, count = job->rows * job->depth;
  const float *x = job->x;
  float *dealt;
  OD_TRY(scratch_elements(call, count, sizeof *dealt, (void **)&dealt));
  for (int64_t first = 0; first < count; first += 2 * lanes) {
    for (int64_t i = 0; i < lanes; i++) {
      dealt[first + i] = x[first + 2 * i];
      dealt[first + lanes + i] = x[first + 2 * i + 1];
    }
  }
  job->x = dealt;
  return parallel_items(call, divide_up(job->columns, STREAMED_COLUMNS),
                        2.0 * STREAMED_COLUMNS * (double)count / MULTIPLICATIONS_PER_COST,
                        scale_bytes(job, STREAMED_COLUMNS), stream_columns, job);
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
  nbits_job job = {.routines = kernel,
                   .inputs = call->inputs,
                   .type = wide_type_of(a->dtype),
                   .rows = call->outputs[0]->count / weights->dims[0],
                   .depth = a->dims[a->rank - 1],
                   .columns = weights->dims[0],
                   .blocks = weights->dims[1],
                   .block_size = 2 * weights->dims[2]};
  const half_routines *halves = job.routines->halves;
  const void *bias;
  OD_TRY(widen_input(call, halves, a, &job.x));
  OD_TRY(widen_optional_input(call, halves, call->inputs[INPUT_BIAS], &bias));
  OD_TRY(widen_output(call, call->outputs[0], &job.y));
  OD_TRY(can_stream(&job) ? multiply_by_rows(call, &job) : multiply_in_slabs(call, &job));
  if (bias) add_bias(job.type, bias, job.rows, job.columns, job.y);
  narrow_output(halves, call->outputs[0], job.y);
  return OD_OK;
}
