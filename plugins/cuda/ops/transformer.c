// The ops of kernels/transformer.cu.
#include "plugins/gpu_common/transformer.h"

#include "plugins/cuda/ops/launch.h"

DECLARE_FATBIN(transformer);

typedef struct rotary_kernel {
  gpu_function function;
  gpu_rotary op;
} rotary_kernel;

static od_status create_rotary(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  rotary_kernel kernel;
  OD_TRY(function_load(node, FATBIN(transformer), "RotaryEmbedding", node->input_dtypes[0],
                       &kernel.function));
  OD_TRY(gpu_rotary_read(node, &kernel.op));
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

static od_status compute_rotary(void *kernel, od_compute *call) {
  const rotary_kernel *self = kernel;
  const gpu_function function = self->function;
  OD_TRY(require_indexable(call));
  rotary_args args = {.input = address_of(function, call->inputs[0]),
                      .cosines = address_of(function, call->inputs[INPUT_COS]),
                      .sines = address_of(function, call->inputs[INPUT_SIN]),
                      .positions = address_of(function, call->inputs[INPUT_POSITIONS]),
                      .output = address_of(function, call->outputs[0]),
                      .fault_word = function.cuda->fault_word(call->stream),
                      .plan = gpu_plan_rotary(&self->op, call)};
  return launch_threads(function, call, args.plan.count, &args);
}

#define ROTARY(op, constraints, ...) \
  CUDA_KERNEL(#op, constraints, create_rotary, compute_rotary, .in_place = "x", __VA_ARGS__)
GPU_ROTARY_OPS(ROTARY);

typedef struct attention_kernel {
  gpu_function function;
  gpu_attention op;
} attention_kernel;

static od_status create_attention(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  attention_kernel kernel = {.op = gpu_attention_read(node)};
  OD_TRY(function_load(node, FATBIN(transformer), "Attention", node->input_dtypes[0],
                       &kernel.function));
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

static od_status compute_attention(void *kernel, od_compute *call) {
  const attention_kernel *self = kernel;
  const gpu_function function = self->function;
  OD_TRY(require_indexable(call));
  const gpu_attention_plan plan = gpu_plan_attention(&self->op, call);
  const int64_t row_tiles = divide_up((int64_t)plan.group_size * plan.queries, PRODUCT_TILE);
  attention_args args = {
      .query = address_of(function, call->inputs[INPUT_QUERY]),
      .key = address_of(function, call->inputs[INPUT_KEY]),
      .value = address_of(function, call->inputs[INPUT_VALUE]),
      .mask = address_of(function, call->inputs[INPUT_MASK]),
      .bias = address_of(function, call->inputs[INPUT_BIAS]),
      .log_sum_exp = call->output_count > 1 ? address_of(function, call->outputs[1]) : NULL,
      .output = address_of(function, call->outputs[0]),
      .is_causal = self->op.is_causal,
      .row_tiles = divisor_of(row_tiles),
      .queries = divisor_of(plan.queries),
      .plan = plan};
  return launch_blocks(function, call, row_tiles * plan.batch * plan.groups,
                       max_int(divide_up(plan.value_depth, PRODUCT_TILE), 1), &args);
}

static od_status fuse_attention(void *user_data, od_fusion *fusion) {
  static const gpu_attention_entry entry = {create_attention, compute_attention,
                                            offsetof(attention_kernel, op), CUDA_KERNEL_FLAGS};
  return gpu_fuse_attention(user_data, fusion, &entry);
}

#define ATTENTION(op, constraints, ...)                                                      \
  CUDA_KERNEL(#op, constraints, create_attention, compute_attention, .fuse = fuse_attention, \
              __VA_ARGS__)
GPU_ATTENTION_OPS(ATTENTION);
