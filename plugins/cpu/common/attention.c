#include "plugins/cpu/common/attention.h"

#include <math.h>

#include "plugins/cpu/common/attention_job.h"

enum {
  BLOCK_ROWS = 8 * GEMM_TILE_ROWS,  // The queries whose scores exist at once.
  LEAST_FLASH_QUERIES = 4,          // Fewer would leave too many lanes idle.
  SCORE_COST = 4
};

#define DEFINE_ADJUST(name, Element)                                                           \
  static void name(void *row, int64_t count, double scale, double softcap, const void *bias) { \
    Element *scores = row;                                                                     \
    for (int64_t i = 0; i < count; i++) {                                                      \
      const double scaled = scores[i] * scale;                                                 \
      const double capped = softcap > 0 ? softcap * tanh(scaled / softcap) : scaled;           \
      scores[i] = (Element)(bias ? capped + ((const Element *)bias)[i] : capped);              \
    }                                                                                          \
  }

DEFINE_ADJUST(adjust_float32, float)
DEFINE_ADJUST(adjust_float64, double)

od_status attention_create(void *user_data, od_node *node, void **out_kernel) {
  const head_axes usual = {0, 1, 2};
  attention_kernel kernel = {*(const attention_routines *)user_data,
                             wide_type_of(node->input_dtypes[0]),
                             od_node_bool(node, "is_causal"),
                             od_node_float(node, "scale"),
                             od_node_float(node, "softcap"),
                             od_node_float(node, "mask_value"),
                             {usual, usual, usual},
                             usual};
  if (!kernel.routines.softmax) {
    const bool is_double = kernel.type == WIDE_FLOAT64;
    kernel.routines.adjust = is_double ? adjust_float64 : adjust_float32;
    kernel.routines.softmax = is_double ? plain_softmax_float64 : plain_softmax_float32;
  }
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

static void find_broadcast_strides(const od_tensor *tensor, operand *out) {
  for (int64_t axis = 0; tensor && axis < tensor->rank; axis++) {
    out->strides[AXIS_COUNT - tensor->rank + axis] =
        tensor->dims[axis] == 1 ? 0 : tensor->strides[axis];
  }
}

static operand operand_of(const od_tensor *tensor, head_axes axes, const void *data) {
  int64_t strides[AXIS_COUNT];
  od_dense_strides(od_tensor_shape(tensor), strides);
  return (operand){data, {strides[axes.batch], strides[axes.head], strides[axes.token], 1}};
}

// Gives the mask's value to each key from `visible` on, and to those before it that `mask` hides.
#define HIDE_KEYS(Element)                                         \
  do {                                                             \
    Element *row = scores;                                         \
    const Element hidden = (Element)job->kernel->mask_value;       \
    for (int64_t i = 0; mask && i < visible; i++) {                \
      if (!mask[i * step]) row[i] = hidden;                        \
    }                                                              \
    for (int64_t i = visible; i < job->keys; i++) row[i] = hidden; \
  } while (0)

// Turns one query's products with the keys into weights.
static void weigh_row(const attention_job *job, position at, void *scores, void *spread_bias) {
  const attention_kernel *self = job->kernel;
  const void *bias = row_at(&job->bias, at, job->size);
  if (bias && !job->bias.strides[AXIS_KEY]) {
    for (int64_t i = 0; i < job->keys; i++)
      memcpy(mutable_element_at(spread_bias, i, job->size), bias, (size_t)job->size);
    bias = spread_bias;
  }
  self->routines.adjust(scores, job->keys, job->scale, self->softcap, bias);
  const uint8_t *mask = row_at(&job->mask, at, 1);
  const int64_t step = job->mask.strides[AXIS_KEY];
  const int64_t visible = self->is_causal ? min_int(at.query + 1, job->keys) : job->keys;
  int64_t lowest = 0;  // How many scores from the first on are minus infinity.
  if (self->type == WIDE_FLOAT64) {
    HIDE_KEYS(double);
    while (lowest < job->keys && ((double *)scores)[lowest] == -INFINITY) lowest++;
  } else {
    HIDE_KEYS(float);
    while (lowest < job->keys && ((float *)scores)[lowest] == -INFINITY) lowest++;
  }
  const softmax_sums sums = self->routines.softmax(scores, scores, job->keys, false);
  if (!job->log_sum_exp) return;
  set_log_sum_exp(job, at, lowest == job->keys ? -INFINITY : sums.largest + log(sums.total));
}

// The product's own B is the packed form of `b`.
static void multiply(const attention_job *job, dense_product product, strided_matrix b) {
  const gemm_routines *gemm = job->kernel->routines.gemm;
  if (job->packs) {
    gemm_multiply_dense(gemm, &product);
  } else if (gemm) {
    gemm_multiply_row(gemm, &product, b);
  } else {
    contraction plain;
    contraction_init(&plain, job->kernel->type, product.a, b.data, product.c);
    od_loops_append(&plain.rows, product.rows, product.depth + product.a_gap, 0,
                    product.columns + product.c_gap);
    od_loops_append(&plain.depth, product.depth, 1, b.row_stride, 0);
    plain.columns = product.columns;
    plain.b_column_stride = b.column_stride;
    contract_plainly(&plain);
  }
}

static void attention_items(const void *context, int64_t begin, int64_t end, void *scratch) {
  const attention_job *job = context;
  const gemm_routines *gemm = job->kernel->routines.gemm;
  const int64_t size = job->size;
  char *packed_keys = scratch, *packed_values = packed_keys + job->keys_bytes;
  char *spread_bias = packed_values + job->values_bytes, *scores = spread_bias + job->bias_bytes;
  for (int64_t item = begin, packed_group = -1; item < end; item++) {
    position at = item_position(job, item);
    const position group = {at.batch, at.head / job->group_size, 0};
    const strided_matrix keys = {row_at(&job->key, group, size), 1, job->key.strides[AXIS_QUERY]};
    const strided_matrix values = {row_at(&job->value, group, size), job->value.strides[AXIS_QUERY],
                                   1};
    if (job->packs && group_number(job, at) != packed_group) {
      gemm_pack_matrix(gemm, keys, job->depth, job->keys, size, packed_keys);
      gemm_pack_matrix(gemm, values, job->keys, job->value_depth, size, packed_values);
      packed_group = group_number(job, at);
    }
    for (const int64_t last = min_int(at.query + ITEM_ROWS, job->queries); at.query < last;) {
      const int64_t rows = min_int(BLOCK_ROWS, last - at.query);
      const dense_product scoring = {row_at(&job->query, at, size),
                                     packed_keys,
                                     scores,
                                     rows,
                                     job->depth,
                                     job->keys,
                                     size,
                                     true,
                                     .a_gap = job->query.strides[AXIS_QUERY] - job->depth};
      const dense_product weighing = {
          scores, packed_values, (void *)row_at(&job->output, at, size),
          rows,   job->keys,     job->value_depth,
          size,   true,          .c_gap = job->output.strides[AXIS_QUERY] - job->value_depth};
      multiply(job, scoring, keys);
      for (int64_t i = 0; i < rows; i++, at.query++)
        weigh_row(job, at, scores + i * job->keys * size, spread_bias);
      multiply(job, weighing, values);
    }
  }
}

static od_status matrix_bytes(int64_t rows, int64_t columns, int64_t size, int64_t *out_bytes) {
  // Small enough that the four parts of the scratch memory can be added up.
  if ((double)rows * (double)columns * (double)size > 0x1p60) return od_out_of_memory();
  *out_bytes = round_up(rows * columns * size, CACHE_LINE);
  return OD_OK;
}

static od_status run_items(od_compute *call, const attention_job *job, int64_t scratch_bytes,
                           items_fn run) {
  const double products = (double)(job->depth + job->value_depth);
  const double score_cost =
      SCORE_COST + products / (job->kernel->routines.gemm ? MULTIPLICATIONS_PER_COST : 1);
  return parallel_items(call, job->batch * job->heads * divide_up(job->queries, ITEM_ROWS),
                        (double)min_int(ITEM_ROWS, job->queries) * (double)job->keys * score_cost,
                        scratch_bytes, run, job);
}

static od_status attend_by_rows(od_compute *call, attention_job *job) {
  const gemm_routines *gemm = job->kernel->routines.gemm;
  job->packs = gemm && job->queries > 1;
  int64_t scores_bytes;
  OD_TRY(matrix_bytes(min_int(BLOCK_ROWS, job->queries), job->keys, job->size, &scores_bytes));
  OD_TRY(matrix_bytes(1, job->keys, job->size, &job->bias_bytes));
  if (job->packs) {
    OD_TRY(matrix_bytes(job->depth, round_up(job->keys, gemm->lanes), job->size, &job->keys_bytes));
    OD_TRY(matrix_bytes(job->keys, round_up(job->value_depth, gemm->lanes), job->size,
                        &job->values_bytes));
  }
  return run_items(call, job, job->keys_bytes + job->values_bytes + job->bias_bytes + scores_bytes,
                   attention_items);
}

static od_status read_inputs(od_compute *call, attention_job *job) {
  const half_routines *halves = job->kernel->routines.halves;
  operand *const operands[] = {&job->query, &job->key, &job->value};
  for (int i = INPUT_QUERY; i <= INPUT_VALUE; i++) {
    const void *data = call->inputs[i]->data;
    if (job->dtype != call->inputs[i]->dtype)
      OD_TRY(widen_input(call, halves, call->inputs[i], &data));
    *operands[i] = operand_of(call->inputs[i], job->kernel->input_axes[i], data);
  }
  const od_tensor *mask = call->inputs[INPUT_MASK], *bias = call->inputs[INPUT_BIAS];
  job->mask.data = mask ? mask->data : NULL;
  find_broadcast_strides(mask, &job->mask);
  find_broadcast_strides(bias, &job->bias);
  return widen_optional_input(call, halves, bias, &job->bias.data);
}

od_status attention_compute(void *kernel, od_compute *call) {
  const attention_kernel *self = kernel;
  const int64_t *query = call->inputs[INPUT_QUERY]->dims, *value = call->inputs[INPUT_VALUE]->dims;
  const head_axes of_query = self->input_axes[INPUT_QUERY],
                  of_value = self->input_axes[INPUT_VALUE];
  attention_job job = {.kernel = self,
                       .batch = query[of_query.batch],
                       .heads = query[of_query.head],
                       .group_size = query[of_query.head] / value[of_value.head],
                       .queries = query[of_query.token],
                       .keys = value[of_value.token],
                       .depth = query[3],
                       .value_depth = value[3],
                       .log_sum_exp = call->output_count > 1 ? call->outputs[1] : NULL};
  if (!job.keys) {
    for (int64_t i = 0; job.log_sum_exp && i < job.log_sum_exp->count; i++)
      od_tensor_set_real(job.log_sum_exp, i, -INFINITY);
    return call->host->tensor_zero(call->outputs[0]);
  }
  job.scale = self->scale != 0 ? self->scale : 1 / sqrt((double)max_int(job.depth, 1));
  const bool is_flash = self->routines.flash && job.queries >= LEAST_FLASH_QUERIES;
  od_tensor *y = call->outputs[0];
  job.dtype = is_flash || dtype_is_wide(y->dtype) ? y->dtype : OD_FLOAT32;
  job.size = (int64_t)od_dtype_size(job.dtype);
  void *output = y->data;
  OD_TRY(read_inputs(call, &job));
  if (!is_flash) OD_TRY(widen_output(call, y, &output));
  job.output = operand_of(y, self->output_axes, output);
  if (is_flash) {
    const flash_routines *flash = self->routines.flash;
    return run_items(call, &job, flash->scratch_bytes(&job), flash->items);
  }
  OD_TRY(attend_by_rows(call, &job));
  narrow_output(self->routines.halves, y, output);
  return OD_OK;
}
