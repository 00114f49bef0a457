// Rotary embedding and attention.
#include <inttypes.h>

#include "plugins/vulkan/ops/launch.h"

static od_status read_rotary(od_node *node, vulkan_kernel *kernel) {
  OD_TRY(gpu_rotary_read(node, &kernel->rotary));
  kernel->fault = kernel->rotary.fault;
  return OD_OK;
}

static od_status compute_rotary(void *state, od_compute *call) {
  vulkan_kernel *kernel = state;
  const od_tensor *const *inputs = call->inputs;
  const gpu_rotary_plan plan = gpu_plan_rotary(&kernel->rotary, call);
  const launch work = {
      .shader = SHADER_ROTARY,
      .input_dtype = inputs[0]->dtype,
      .result = call->outputs[0],
      .operands = {inputs[0], inputs[INPUT_COS], inputs[INPUT_SIN], inputs[INPUT_POSITIONS]},
      PUSH(plan)};
  return launch_groups(kernel, call, &work, divide_up(plan.count, GROUP_SIZE));
}

#define ROTARY(op, constraints, ...) \
  VULKAN_KERNEL(#op, constraints, 0, read_rotary, .compute = compute_rotary, __VA_ARGS__)
GPU_ROTARY_OPS(ROTARY);

static od_status require_depth(int64_t depth) {
  if (depth <= ATTENTION_MAX_DEPTH) return OD_OK;
  return od_errorf(OD_UNIMPLEMENTED,
                   "a head has %" PRId64 " elements, but the kernel takes at most %d", depth,
                   ATTENTION_MAX_DEPTH);
}

static od_status read_attention(od_node *node, vulkan_kernel *kernel) {
  kernel->attention = gpu_attention_read(node);
  return require_depth(od_shape_dim(od_node_input_shape(node, INPUT_QUERY), 3));
}

static od_status compute_attention(void *state, od_compute *call) {
  vulkan_kernel *kernel = state;
  const od_tensor *const *inputs = call->inputs;
  const od_tensor *log_sum_exp = call->output_count > 1 ? call->outputs[1] : NULL;
  OD_TRY(require_depth(inputs[INPUT_QUERY]->dims[3]));
  struct {
    gpu_attention_plan plan;
    uint32_t flags, first_key;
  } pass = {gpu_plan_attention(&kernel->attention, call),
            .flags = (inputs[INPUT_MASK] ? WITH_MASK : 0) | (inputs[INPUT_BIAS] ? WITH_BIAS : 0) |
                     (kernel->attention.is_causal ? WITH_CAUSAL_MASK : 0) |
                     (log_sum_exp ? WITH_LOG_SUM_EXP : 0)};
  const gpu_attention_plan *plan = &pass.plan;
  const uint32_t step = ATTENTION_KEYS_PER_PASS(plan->depth);
  const int64_t groups = divide_up((int64_t)plan->group_size * plan->queries, ATTENTION_ROWS) *
                         max_int(divide_up(plan->value_depth, PRODUCT_TILE), 1) * plan->batch *
                         plan->groups;
  const int64_t scores = groups * ATTENTION_ROWS * max_int(min_int(plan->keys, step), PRODUCT_TILE);
  od_tensor *states = NULL;
  if (plan->keys > step)
    OD_TRY(allocate_temporary(call, OD_FLOAT32, groups * GROUP_SIZE * ATTENTION_STATE_QUADS * 4,
                              &states));
  const launch work = {.shader = SHADER_ATTENTION,
                       .input_dtype = inputs[INPUT_QUERY]->dtype,
                       .variant = (plan->depth | plan->value_depth) % 4 ? 0 : QUADS,
                       .result = call->outputs[0],
                       .operands = {inputs[INPUT_QUERY], inputs[INPUT_KEY], inputs[INPUT_VALUE],
                                    inputs[INPUT_MASK], inputs[INPUT_BIAS], log_sum_exp, states},
                       PUSH(pass),
                       .cost = (uint64_t)scores *
                               ((plan->depth + PRODUCT_TILE) * TILED_TERM_COST + PLAIN_TERM_COST)};
  od_status status;
  do {
    status = launch_groups(kernel, call, &work, groups);
    pass.first_key += step;
  } while (!status && pass.first_key < plan->keys);
  call->host->tensor_release(states);
  return status;
}

static od_status fuse_attention(void *user_data, od_fusion *fusion) {
  static const gpu_attention_entry entry = {kernel_create, compute_attention,
                                            offsetof(vulkan_kernel, attention), 0};
  return gpu_fuse_attention(user_data, fusion, &entry);
}

#define ATTENTION(op, constraints, ...)                                            \
  VULKAN_KERNEL(#op, constraints, 0, read_attention, .compute = compute_attention, \
                .fuse = fuse_attention, __VA_ARGS__)
GPU_ATTENTION_OPS(ATTENTION);
