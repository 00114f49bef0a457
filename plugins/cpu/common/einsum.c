// Lowers Einsum to contractions, which read the inputs where they lie.
#include "opdock/sdk/einsum.h"

#include "plugins/cpu/common/products.h"

typedef struct einsum_kernel {
  const product_routines *routines;
  char equation[];
} einsum_kernel;

od_status einsum_create(void *user_data, od_node *node, void **out_kernel) {
  const char *equation = od_node_string(node, "equation");
  const size_t size = strlen(equation) + 1;
  einsum_kernel *kernel = malloc(sizeof *kernel + size);
  if (!kernel) return od_out_of_memory();
  kernel->routines = user_data;
  memcpy(kernel->equation, equation, size);
  *out_kernel = kernel;
  return OD_OK;
}

typedef struct einsum_job {
  od_compute *call;
  const product_routines *routines;
  wide_type type;
  wide_value one;  // Stands in for an input that is absent.
} einsum_job;

// The innermost label of the output that has several positions, before `end`; or -1.
static int64_t inner_output_label(const od_einsum *plan, int64_t end) {
  int64_t i = end - 1;
  while (i >= 0 && (!plan->labels[i].is_in[OD_EINSUM_OUTPUT] || plan->labels[i].size == 1)) i--;
  return i;
}

static od_status contract_labels(const einsum_job *job, const od_einsum *plan,
                                 const void *const *inputs, void *output) {
  // B is the input that has the output's innermost label, which becomes the columns.
  int64_t inner = inner_output_label(plan, plan->label_count);
  const int b = inner >= 0 && !plan->labels[inner].is_in[1] ? 0 : 1;
  const int a = 1 - b;
  contraction product;
  contraction_init(&product, job->type, inputs[a], inputs[b], output);
  if (inner >= 0) product.b_column_stride = plan->labels[inner].strides[b];
  for (; inner >= 0; inner = inner_output_label(plan, inner)) {
    const od_einsum_label *label = &plan->labels[inner];
    if (label->is_in[a] || label->strides[OD_EINSUM_OUTPUT] != product.columns ||
        label->strides[b] != product.columns * product.b_column_stride) {
      break;
    }
    product.columns *= label->size;
  }
  for (int64_t i = 0; i < plan->label_count; i++) {
    const od_einsum_label *label = &plan->labels[i];
    const int64_t *strides = label->strides;
    if (!label->is_in[OD_EINSUM_OUTPUT]) {
      od_loops_append(&product.depth, label->size, strides[a], strides[b], 0);
    } else if (i <= inner) {
      contraction_add_axis(&product, label->size, strides[a], strides[b],
                           strides[OD_EINSUM_OUTPUT]);
    }
  }
  return contract(job->call, job->routines->gemm, &product);
}

static bool is_private(const od_einsum_label *label, int input) {
  return label->is_in[input] && !label->is_in[1 - input] && !label->is_in[OD_EINSUM_OUTPUT] &&
         label->size != 1;
}

// Sums an input over the labels that only it has, so that the product does not repeat that work.
static od_status sum_private_labels(const einsum_job *job, od_einsum *plan, int input,
                                    const void **data) {
  bool has_private = false;
  for (int64_t i = 0; i < plan->label_count; i++)
    has_private |= is_private(&plan->labels[i], input);
  if (!has_private) return OD_OK;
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
  OD_TRY(contract_labels(job, &sum, (const void *[]){*data, &job->one}, totals));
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
  return permute(job->call, fills_output ? job->routines->transpose : NULL, &copy,
                 wide_size(job->type), output, input);
}

static od_status evaluate(const einsum_job *job, od_einsum *plan, bool fills_output, void *output) {
  od_compute *call = job->call;
  const void *inputs[2] = {NULL, NULL};
  for (int i = 0; i < (call->input_count == 1 ? 1 : 2); i++) {
    OD_TRY(widen_input(call, call->inputs[i], &inputs[i]));
    OD_TRY(sum_private_labels(job, plan, i, &inputs[i]));
  }
  if (call->input_count == 1) return rearrange(job, plan, inputs[0], fills_output, output);
  return contract_labels(job, plan, inputs, output);
}

od_status einsum_compute(void *kernel, od_compute *call) {
  const einsum_kernel *self = kernel;
  od_tensor *output = call->outputs[0];
  const od_tensor *last = call->inputs[call->input_count - 1];
  if (call->inputs[0]->count == 0 || last->count == 0) return od_fill_on_host(call, output, NULL);
  od_einsum plan;
  const od_shape shapes[] = {od_tensor_shape(call->inputs[0]), od_tensor_shape(last)};
  OD_TRY(od_einsum_plan(self->equation, shapes, call->input_count, &plan));
  const einsum_job job = {call, self->routines, wide_type_of(output->dtype),
                          wide_constant(output->dtype, CONSTANT_ONE)};
  void *wide;
  OD_TRY(widen_output(call, output, &wide));
  // A label that the output repeats writes only a diagonal.
  int64_t written = 1;
  for (int64_t i = 0; i < plan.label_count; i++) {
    if (plan.labels[i].is_in[OD_EINSUM_OUTPUT]) written *= plan.labels[i].size;
  }
  if (written < output->count) memset(wide, 0, (size_t)(output->count * wide_size(job.type)));
  OD_TRY(evaluate(&job, &plan, written == output->count, wide));
  narrow_output(output, wide);
  return OD_OK;
}
