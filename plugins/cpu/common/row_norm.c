#include "plugins/cpu/common/row_norm.h"

#include "opdock/sdk/dims.h"
#include "opdock/sdk/elements.h"

enum { INPUT_SCALE = 1, INPUT_BIAS };
enum { OUTPUT_MEAN = 1, OUTPUT_INV_STD_DEV };
enum { ELEMENT_COST = 3 };

typedef struct row_norm_kernel {
  norm_row_fn row;
  const half_routines *halves;
  bool is_layer_norm;
  double epsilon;
} row_norm_kernel;

od_status row_norm_create(void *user_data, od_node *node, void **out_kernel) {
  const row_norm_op *op = user_data;
  const row_norm_kernel kernel = {op->rows[wide_type_of(node->input_dtypes[0])], op->halves,
                                  node->output_count > 1, od_node_float(node, "epsilon")};
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

typedef struct row_norm_job {
  norm_row_fn row;
  const half_routines *halves;
  row_terms terms;
  const od_tensor *x;
  od_tensor *const *outputs;
} row_norm_job;

// A row of 16-bit floats is widened into `scratch`.
static void row_norm_items(const void *context, int64_t begin, int64_t end, void *scratch) {
  const row_norm_job *job = context;
  const od_dtype dtype = job->x->dtype;
  const int64_t count = job->terms.count, row_bytes = count * (int64_t)od_dtype_size(dtype);
  const bool widens = !dtype_is_wide(dtype) && count;
  for (int64_t row = begin; row < end; row++) {
    const void *x = element_at(job->x->data, row, row_bytes);
    void *y = mutable_element_at(job->outputs[0]->data, row, row_bytes);
    if (widens) widen_with(job->halves, dtype, x, scratch, count);
    const row_statistics found = job->row(&job->terms, widens ? scratch : x, widens ? scratch : y);
    if (widens) narrow_with(job->halves, dtype, scratch, y, count);
    if (!job->terms.centers) continue;
    od_tensor_set_real(job->outputs[OUTPUT_MEAN], row, found.mean);
    od_tensor_set_real(job->outputs[OUTPUT_INV_STD_DEV], row, found.inv_std_dev);
  }
}

od_status row_norm_compute(void *kernel, od_compute *call) {
  const row_norm_kernel *self = kernel;
  const od_tensor *x = call->inputs[0];
  const int64_t count = x->dims[x->rank - 1];
  row_norm_job job = {.row = self->row,
                      .halves = self->halves,
                      .terms = {count, self->is_layer_norm, self->epsilon, NULL, NULL},
                      .x = x,
                      .outputs = call->outputs};
  OD_TRY(widen_optional_input(call, self->halves, call->inputs[INPUT_SCALE], &job.terms.scale));
  if (self->is_layer_norm)
    OD_TRY(widen_optional_input(call, self->halves, call->inputs[INPUT_BIAS], &job.terms.bias));
  return parallel_items(
      call, od_shape_product(od_tensor_shape(x), 0, x->rank - 1), ELEMENT_COST * (double)count,
      dtype_is_wide(x->dtype) ? 0 : count * (int64_t)sizeof(float), row_norm_items, &job);
}
