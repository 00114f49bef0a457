// Lowers Einsum to contractions, which read the inputs where they lie.
#include "opdock/sdk/einsum.h"

#include "plugins/cpu/common/products.h"

typedef struct einsum_kernel {
  const product_routines *routines;
  packed_matrices packed_b;
  int64_t packed_columns;  // The packing serves only calls that give this many.
  od_epilogue epilogue;
  char equation[];
} einsum_kernel;

typedef struct einsum_job {
  od_compute *call;
  const einsum_kernel *kernel;
  int input_count;
  wide_type type;
  wide_value one;  // Stands in for an input that is absent.
} einsum_job;

// The innermost label of the output that has several positions, before `end`; or -1.
static int64_t inner_output_label(const od_einsum *plan, int64_t end) {
  int64_t i = end - 1;
  while (i >= 0 && (!plan->labels[i].is_in[OD_EINSUM_OUTPUT] || plan->labels[i].size == 1)) i--;
  return i;
}

// Returns which input is B.
static int lower(const od_einsum *plan, wide_type type, const void *const *inputs, void *output,
                 contraction *product) {
  // B is the input that has the output's innermost label, which becomes the columns.
  int64_t inner = inner_output_label(plan, plan->label_count);
  const int b = inner >= 0 && !plan->labels[inner].is_in[1] ? 0 : 1;
  const int a = 1 - b;
  contraction_init(product, type, inputs[a], inputs[b], output);
  if (inner >= 0) product->b_column_stride = plan->labels[inner].strides[b];
  for (; inner >= 0; inner = inner_output_label(plan, inner)) {
    const od_einsum_label *label = &plan->labels[inner];
    if (label->is_in[a] || label->strides[OD_EINSUM_OUTPUT] != product->columns ||
        label->strides[b] != product->columns * product->b_column_stride) {
      break;
    }
    product->columns *= label->size;
  }
  for (int64_t i = 0; i < plan->label_count; i++) {
    const od_einsum_label *label = &plan->labels[i];
    const int64_t *strides = label->strides;
    if (!label->is_in[OD_EINSUM_OUTPUT]) {
      od_loops_append(&product->depth, label->size, strides[a], strides[b], 0);
    } else if (i <= inner) {
      contraction_add_axis(product, label->size, strides[a], strides[b], strides[OD_EINSUM_OUTPUT]);
    }
  }
  return b;
}

// Whether the second input is a dense layer's weights: one matrix, all of it read as it lies.
static bool is_dense_layer(const contraction *product, int b, int64_t weight_count) {
  return b == 1 && product->batch.count == 1 &&
         product->depth.count * product->columns == weight_count;
}

// For the product of the call's two inputs.
static od_status multiply(const einsum_job *job, const od_einsum *plan, const void *const *inputs,
                          void *output) {
  const einsum_kernel *self = job->kernel;
  od_compute *call = job->call;
  contraction product;
  const int b = lower(plan, job->type, inputs, output, &product);
  const bool is_as_planned = product.columns == self->packed_columns &&
                             is_dense_layer(&product, b, call->inputs[1]->count);
  if (is_as_planned) product.packed_b = &self->packed_b;
  finish terms;
  const finish *epilogue;
  OD_TRY(finish_for_call(&self->epilogue, call,
                         product.batch.count * product.rows.count * product.columns, &terms,
                         &epilogue));
  if (is_as_planned) product.finish = epilogue;
  OD_TRY(contract(call, self->routines->gemm, &product));
  return epilogue && !is_as_planned ? finish_afterwards(call, epilogue) : OD_OK;
}

static bool is_private(const od_einsum_label *label, int input) {
  return label->is_in[input] && !label->is_in[1 - input] && !label->is_in[OD_EINSUM_OUTPUT] &&
         label->size != 1;
}

static bool has_private_label(const od_einsum *plan, int input) {
  for (int64_t i = 0; i < plan->label_count; i++) {
    if (is_private(&plan->labels[i], input)) return true;
  }
  return false;
}

// Sums an input over the labels that only it has, so that the product does not repeat that work.
static od_status sum_private_labels(const einsum_job *job, od_einsum *plan, int input,
                                    const void **data) {
  if (!has_private_label(plan, input)) return OD_OK;
  od_einsum sum;
  sum.label_count = plan->label_count;
  int64_t count = 1;
  for (int64_t i = plan->label_count - 1; i >= 0; i--) {
    od_einsum_label *label = &plan->labels[i];
    const bool is_summed = is_private(label, input);
    const bool is_kept = label->is_in[input] && !is_summed;
    sum.labels[i] = (od_einsum_label){label->is_in[input] ? label->size : 1,
                                      {label->is_in[input], false, is_kept},
                                      {label->strides[input], 0, is_kept ? count : 0}};
    label->strides[input] = is_kept ? count : 0;
    if (is_kept) count *= label->size;
    if (is_summed) label->size = 1;
  }
  void *totals;
  OD_TRY(scratch_elements(job->call, count, wide_size(job->type), &totals));
  contraction product;
  lower(&sum, job->type, (const void *[]){*data, &job->one}, totals, &product);
  OD_TRY(contract(job->call, job->kernel->routines->gemm, &product));
  *data = totals;
  return OD_OK;
}

// Copies the only input, whose labels are all the output's.
static od_status rearrange(const einsum_job *job, const od_einsum *plan, const void *input,
                           bool fills_output, void *output) {
  od_copy_plan copy;
  od_copy_plan_init(&copy, 0, 0);
  for (int64_t i = 0; i < plan->label_count; i++) {
    const od_einsum_label *label = &plan->labels[i];
    od_copy_plan_append(&copy, label->size, label->strides[0], label->strides[OD_EINSUM_OUTPUT]);
  }
  return permute(job->call, fills_output ? job->kernel->routines->transpose : NULL, &copy,
                 wide_size(job->type), output, input);
}

static od_status evaluate(const einsum_job *job, od_einsum *plan, bool fills_output, void *output) {
  od_compute *call = job->call;
  const void *inputs[2] = {NULL, NULL};
  for (int i = 0; i < job->input_count; i++) {
    OD_TRY(widen_input(call, job->kernel->routines->halves, call->inputs[i], &inputs[i]));
    OD_TRY(sum_private_labels(job, plan, i, &inputs[i]));
  }
  if (job->input_count == 1) return rearrange(job, plan, inputs[0], fills_output, output);
  return multiply(job, plan, inputs, output);
}

od_status einsum_compute(void *kernel, od_compute *call) {
  const einsum_kernel *self = kernel;
  od_tensor *output = call->outputs[0];
  const int input_count = call->input_count == 1 ? 1 : 2;  // A group may have more.
  const od_tensor *last = call->inputs[input_count - 1];
  if (call->inputs[0]->count == 0 || last->count == 0) {
    return self->epilogue.channels ? od_errorf(OD_UNIMPLEMENTED, "an input is empty")
                                   : od_fill_on_host(call, output, NULL);
  }
  od_einsum plan;
  const od_shape shapes[] = {od_tensor_shape(call->inputs[0]), od_tensor_shape(last)};
  OD_TRY(od_einsum_plan(self->equation, shapes, input_count, &plan));
  const einsum_job job = {call, self, input_count, wide_type_of(output->dtype),
                          wide_constant(output->dtype, CONSTANT_ONE)};
  void *wide;
  OD_TRY(widen_output(call, output, &wide));
  // A label that the output repeats writes only a diagonal.
  int64_t written = 1;
  for (int64_t i = 0; i < plan.label_count; i++) {
    if (plan.labels[i].is_in[OD_EINSUM_OUTPUT]) written *= plan.labels[i].size;
  }
  if (written < output->count && !self->epilogue.channels)
    memset(wide, 0, (size_t)(output->count * wide_size(job.type)));
  OD_TRY(evaluate(&job, &plan, written == output->count, wide));
  narrow_output(self->routines->halves, output, wide);
  return OD_OK;
}

// Lowers the node if it is a dense layer, whatever sizes its first input leaves open. Otherwise
// `product` has no columns.
static void lower_dense_layer(od_node *node, contraction *product) {
  enum { STAND_IN_SIZE = 2 };
  product->columns = 0;
  od_dims first, output;
  if (node->input_count != 2 || node->output_dtypes[0] != OD_FLOAT32) return;
  od_status status = od_dims_from_shape(od_node_input_shape(node, 0), &first);
  for (int64_t axis = 0; !status && axis < first.rank; axis++) {
    if (first.dims[axis] < 0) first.dims[axis] = STAND_IN_SIZE;
  }
  const od_shape shapes[] = {od_dims_shape(&first), od_node_input_shape(node, 1)};
  const char *equation = od_node_string(node, "equation");
  int64_t counts[3] = {0};
  if (!status) status = od_einsum_shape(equation, shapes, 2, &output);
  for (int i = 0; !status && i < 3; i++) {
    status = od_shape_count(i < 2 ? shapes[i] : od_dims_shape(&output), &counts[i]);
    if (counts[i] < 1 || counts[i] > INT32_MAX) break;
  }
  od_einsum plan;
  const bool is_known = !status && counts[2] > 0 && counts[2] <= INT32_MAX;
  if (is_known) status = od_einsum_plan(equation, shapes, 2, &plan);
  if (is_known && !status) {
    const od_tensor *weights = od_node_input_value(node, 1);
    const int b = lower(&plan, WIDE_FLOAT32, (const void *[]){NULL, weights ? weights->data : NULL},
                        NULL, product);
    if (!is_dense_layer(product, b, counts[1]) || has_private_label(&plan, 1) ||
        product->rows.count * product->columns != counts[2])
      product->columns = 0;
  }
  od_status_free(status);
}

od_status einsum_create(void *user_data, od_node *node, void **out_kernel) {
  const char *equation = od_node_string(node, "equation");
  const size_t size = strlen(equation) + 1;
  einsum_kernel *kernel = calloc(1, sizeof *kernel + size);
  if (!kernel) return od_out_of_memory();
  kernel->routines = user_data;
  memcpy(kernel->equation, equation, size);
  contraction product;
  lower_dense_layer(node, &product);
  kernel->packed_columns = product.columns;
  od_status status =
      product.columns && product.b
          ? gemm_pack_constant(kernel->routines->gemm, (weight_source){node, 1, false}, &product,
                               &kernel->packed_b)
          : OD_OK;
  if (status) free(kernel);
  *out_kernel = status ? NULL : kernel;
  return status;
}

void einsum_destroy(void *kernel) {
  od_epilogue_free(&((einsum_kernel *)kernel)->epilogue);
  free(kernel);
}

od_status einsum_fuse(void *user_data, od_fusion *fusion) {
  contraction product;
  lower_dense_layer(fusion->anchor, &product);
  static const od_product_row row = {CPU_EPILOGUE_ABILITIES, offsetof(einsum_kernel, epilogue),
                                     einsum_create,          einsum_compute,
                                     einsum_destroy,         OD_KERNEL_CONCURRENT};
  return od_epilogue_fuse(fusion, user_data, product.columns, &row);
}
