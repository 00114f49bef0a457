#include "plugins/cpu/common/attention.h"

#include <math.h>

#include "opdock/sdk/elements.h"

enum { INPUT_QUERY, INPUT_KEY, INPUT_VALUE, INPUT_MASK, INPUT_BIAS };
enum { AXIS_BATCH, AXIS_HEAD, AXIS_QUERY, AXIS_KEY, AXIS_COUNT };

enum {
  BLOCK_ROWS = 8 * GEMM_TILE_ROWS,  // The queries whose scores exist at once.
  ITEM_ROWS = 8 * BLOCK_ROWS,       // They share one packing of the keys and values.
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

typedef struct attention_kernel {
  attention_routines routines;
  wide_type type;
  bool is_causal;
  double scale, softcap, mask_value;
} attention_kernel;

od_status attention_create(void *user_data, od_node *node, void **out_kernel) {
  attention_kernel kernel = {
      *(const attention_routines *)user_data, wide_type_of(node->input_dtypes[0]),
      od_node_bool(node, "is_causal"),        od_node_float(node, "scale"),
      od_node_float(node, "softcap"),         od_node_float(node, "mask_value")};
  if (!kernel.routines.softmax) {
    const bool is_double = kernel.type == WIDE_FLOAT64;
    kernel.routines.adjust = is_double ? adjust_float64 : adjust_float32;
    kernel.routines.softmax = is_double ? plain_softmax_float64 : plain_softmax_float32;
  }
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

// A mask or a bias, broadcast to the scores.
typedef struct score_operand {
  const void *data;  // Null if the call has none.
  int64_t strides[AXIS_COUNT];
} score_operand;

static void find_strides(const od_tensor *tensor, score_operand *operand) {
  for (int64_t axis = 0; tensor && axis < tensor->rank; axis++) {
    operand->strides[AXIS_COUNT - tensor->rank + axis] =
        tensor->dims[axis] == 1 ? 0 : tensor->strides[axis];
  }
}

typedef struct attention_job {
  const attention_kernel *kernel;
  int64_t size;  // Of a wide element.
  int64_t heads, group_size, queries, keys, depth, value_depth;
  double scale;
  const void *query, *key, *value;
  score_operand mask, bias;
  void *output;
  od_tensor *log_sum_exp;
  bool packs;  // The keys and values. One query reads them where they lie.
  int64_t keys_bytes, values_bytes,
      bias_bytes;  // The parts of a thread's scratch before the scores.
} attention_job;

// `head` counts those of every batch.
static const void *operand_row(const attention_job *job, const score_operand *operand, int64_t head,
                               int64_t query, int64_t size) {
  if (!operand->data) return NULL;
  const int64_t *strides = operand->strides;
  return element_at(operand->data,
                    head / job->heads * strides[AXIS_BATCH] +
                        head % job->heads * strides[AXIS_HEAD] + query * strides[AXIS_QUERY],
                    size);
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
static void weigh_row(const attention_job *job, int64_t head, int64_t query, void *scores,
                      void *spread_bias) {
  const attention_kernel *self = job->kernel;
  const void *bias = operand_row(job, &job->bias, head, query, job->size);
  if (bias && !job->bias.strides[AXIS_KEY]) {
    for (int64_t i = 0; i < job->keys; i++)
      memcpy(mutable_element_at(spread_bias, i, job->size), bias, (size_t)job->size);
    bias = spread_bias;
  }
  self->routines.adjust(scores, job->keys, job->scale, self->softcap, bias);
  const uint8_t *mask = operand_row(job, &job->mask, head, query, 1);
  const int64_t step = job->mask.strides[AXIS_KEY];
  const int64_t visible = self->is_causal ? min_int(query + 1, job->keys) : job->keys;
  int64_t lowest = 0;  // How many scores from the first on are minus infinity.
  if (self->type == WIDE_FLOAT64) {
    HIDE_KEYS(double);
    while (lowest < job->keys && ((double *)scores)[lowest] == -INFINITY) lowest++;
  } else {
    HIDE_KEYS(float);
    while (lowest < job->keys && ((float *)scores)[lowest] == -INFINITY) lowest++;
  }
  const softmax_sums sums = self->routines.softmax(scores, scores, job->keys, false);
  od_tensor_set_real(job->log_sum_exp, head * job->queries + query,
                     lowest == job->keys ? -INFINITY : sums.largest + log(sums.total));
}

static void multiply(const attention_job *job, dense_product product, bool is_b_transposed) {
  const gemm_routines *gemm = job->kernel->routines.gemm;
  if (job->packs) {
    gemm_multiply_dense(gemm, &product);
  } else if (gemm) {
    gemm_multiply_row(gemm, &product, is_b_transposed);
  } else {
    contraction plain;
    contraction_init(&plain, job->kernel->type, product.a, product.b, product.c);
    od_loops_append(&plain.rows, product.rows, product.depth, 0, product.columns);
    od_loops_append(&plain.depth, product.depth, 1, is_b_transposed ? 1 : product.columns, 0);
    plain.columns = product.columns;
    plain.b_column_stride = is_b_transposed ? product.depth : 1;
    contract_plainly(&plain);
  }
}

static void attention_items(const void *context, int64_t begin, int64_t end, void *scratch) {
  const attention_job *job = context;
  const gemm_routines *gemm = job->kernel->routines.gemm;
  const int64_t size = job->size, items_per_head = divide_up(job->queries, ITEM_ROWS);
  char *packed_keys = scratch, *packed_values = packed_keys + job->keys_bytes;
  char *spread_bias = packed_values + job->values_bytes, *scores = spread_bias + job->bias_bytes;
  for (int64_t item = begin, packed_group = -1; item < end; item++) {
    const int64_t head = item / items_per_head, group = head / job->group_size;
    const void *keys = element_at(job->key, group * job->keys * job->depth, size);
    const void *values = element_at(job->value, group * job->keys * job->value_depth, size);
    if (job->packs && group != packed_group) {
      gemm_pack_dense(gemm, keys, job->depth, job->keys, size, true, packed_keys);
      gemm_pack_dense(gemm, values, job->keys, job->value_depth, size, false, packed_values);
      packed_group = group;
    }
    const int64_t first = item % items_per_head * ITEM_ROWS;
    const int64_t last = min_int(first + ITEM_ROWS, job->queries);
    for (int64_t query = first; query < last; query += BLOCK_ROWS) {
      const int64_t rows = min_int(BLOCK_ROWS, last - query), row = head * job->queries + query;
      multiply(job,
               (dense_product){element_at(job->query, row * job->depth, size),
                               job->packs ? packed_keys : keys, scores, rows, job->depth, job->keys,
                               size, job->packs, NULL},
               true);
      for (int64_t i = 0; i < rows; i++)
        weigh_row(job, head, query + i, scores + i * job->keys * size, spread_bias);
      multiply(job,
               (dense_product){scores, job->packs ? packed_values : values,
                               mutable_element_at(job->output, row * job->value_depth, size), rows,
                               job->keys, job->value_depth, size, job->packs, NULL},
               false);
    }
  }
}

static od_status matrix_bytes(int64_t rows, int64_t columns, int64_t size, int64_t *out_bytes) {
  // Small enough that the four parts of the scratch memory can be added up.
  if ((double)rows * (double)columns * (double)size > 0x1p60) return od_out_of_memory();
  *out_bytes = round_up(rows * columns * size, CACHE_LINE);
  return OD_OK;
}

static od_status attend(od_compute *call, attention_job *job) {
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
  const double products = (double)(job->depth + job->value_depth);
  const double item_cost = (double)min_int(ITEM_ROWS, job->queries) * (double)job->keys *
                           (SCORE_COST + products / (gemm ? MULTIPLICATIONS_PER_COST : 1));
  const int64_t heads = job->log_sum_exp->count / job->queries;
  return parallel_items(call, heads * divide_up(job->queries, ITEM_ROWS), item_cost,
                        job->keys_bytes + job->values_bytes + job->bias_bytes + scores_bytes,
                        attention_items, job);
}

od_status attention_compute(void *kernel, od_compute *call) {
  const attention_kernel *self = kernel;
  const od_tensor *query = call->inputs[INPUT_QUERY], *value = call->inputs[INPUT_VALUE];
  const od_tensor *mask = call->inputs[INPUT_MASK], *bias = call->inputs[INPUT_BIAS];
  attention_job job = {.kernel = self,
                       .size = wide_size(self->type),
                       .heads = query->dims[1],
                       .group_size = query->dims[1] / value->dims[1],
                       .queries = query->dims[2],
                       .keys = value->dims[2],
                       .depth = query->dims[3],
                       .value_depth = value->dims[3],
                       .mask.data = mask ? mask->data : NULL,
                       .log_sum_exp = call->outputs[1]};
  if (!job.keys) {
    for (int64_t i = 0; i < job.log_sum_exp->count; i++)
      od_tensor_set_real(job.log_sum_exp, i, -INFINITY);
    return call->host->tensor_zero(call->outputs[0]);
  }
  job.scale = self->scale != 0 ? self->scale : 1 / sqrt((double)max_int(job.depth, 1));
  find_strides(mask, &job.mask);
  find_strides(bias, &job.bias);
  OD_TRY(widen_input(call, query, &job.query));
  OD_TRY(widen_input(call, call->inputs[INPUT_KEY], &job.key));
  OD_TRY(widen_input(call, value, &job.value));
  OD_TRY(widen_optional_input(call, bias, &job.bias.data));
  OD_TRY(widen_output(call, call->outputs[0], &job.output));
  OD_TRY(attend(call, &job));
  narrow_output(call->outputs[0], job.output);
  return OD_OK;
}
