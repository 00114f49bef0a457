// The ops of kernels/normalization.cu.
#include "opdock/sdk/broadcast.h"
#include "plugins/cuda/ops/map.h"
#include "plugins/cuda/ops/reductions.h"
#include "plugins/gpu_common/batch_norm.h"

DECLARE_FATBIN(normalization);

static od_status create_softmax(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  gpu_function kernel;
  OD_TRY(function_load(node, FATBIN(normalization), node->op, OD_FLOAT32, &kernel));
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

static od_status compute_softmax(void *kernel, od_compute *call) {
  const gpu_function function = *(const gpu_function *)kernel;
  const od_tensor *logits = call->inputs[0];
  const int64_t columns = logits->dims[logits->rank - 1];
  OD_TRY(require_indexable(call));
  softmax_args args = {.input = address_of(function, logits),
                       .output = address_of(function, call->outputs[0]),
                       .rows = (uint32_t)(logits->count / columns),
                       .columns = (uint32_t)columns};
  args.has_quads = columns % QUAD == 0 && starts_quad(args.input, OD_FLOAT32) &&
                   starts_quad(args.output, OD_FLOAT32);
  args.team = team_for(args.has_quads ? columns / QUAD : columns);
  return launch_blocks(function, call, blocks_for_teams(args.rows, args.team), 1, &args);
}

#define SOFTMAX(op, constraints, ...) \
  CUDA_KERNEL(#op, constraints, create_softmax, compute_softmax, .in_place = "logits", __VA_ARGS__)
GPU_SOFTMAX_OPS(SOFTMAX);

typedef struct batch_norm_kernel {
  reducer mean;
  reducer variance;
  gpu_function statistics;
  map_function apply;
  gpu_batch_norm op;
} batch_norm_kernel;

static od_status create_batch_norm(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  batch_norm_kernel kernel = {.op = gpu_batch_norm_read(node)};
  gpu_module module;
  OD_TRY(module_load(node, FATBIN(normalization), &module));
  OD_TRY(module_find(&module, &kernel.statistics, "FusedBatchNorm_statistics"));
  OD_TRY(module_find(&module, &kernel.apply.function, "FusedBatchNorm_apply"));
  OD_TRY(reducer_load(node, "Mean", &kernel.mean));
  OD_TRY(reducer_load(node, "Variance", &kernel.variance));
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

// `which` is zero for the mean, and one for the variance.
static batch_statistic describe_statistic(const batch_norm_kernel *self, od_compute *call,
                                          int which, const od_tensor *used, float correction) {
  const gpu_function function = self->statistics;
  const bool blends = self->op.new_weight != 1;
  return (batch_statistic){
      .used = address_of(function, used),
      .old = blends ? address_of(function, call->inputs[INPUT_MEAN + which]) : NULL,
      .running = address_of(function, call->outputs[OUTPUT_MEAN + which]),
      .reserved = address_of(function, call->outputs[OUTPUT_USED_MEAN + which]),
      .correction = correction};
}

static od_status normalize(const batch_norm_kernel *self, od_compute *call, od_tensor *factors) {
  const od_tensor *x = call->inputs[INPUT_X];
  const gpu_batch_norm_plan plan = gpu_batch_norm_plan_for(&self->op, x);
  const int64_t axis = plan.axis, channels = plan.channels;
  const od_tensor *mean = call->inputs[INPUT_MEAN], *variance = call->inputs[INPUT_VARIANCE];
  if (plan.measures) {
    const od_axis_set others = ~((od_axis_set)1 << axis);
    mean = call->outputs[OUTPUT_USED_MEAN];
    variance = call->outputs[OUTPUT_USED_VARIANCE];
    OD_TRY(reducer_launch(&self->mean, call, others, NULL, call->outputs[OUTPUT_USED_MEAN]));
    OD_TRY(
        reducer_launch(&self->variance, call, others, mean, call->outputs[OUTPUT_USED_VARIANCE]));
  }
  const gpu_function function = self->statistics;
  batch_statistics_args args = {
      .mean = describe_statistic(self, call, 0, mean, 1),
      .variance = describe_statistic(self, call, 1, variance, plan.variance_correction),
      .scale = address_of(function, call->inputs[INPUT_SCALE]),
      .factors = address_of(function, factors),
      .unused = call->output_count > OUTPUT_UNUSED
                    ? address_of(function, call->outputs[OUTPUT_UNUSED])
                    : NULL,
      .channels = (uint32_t)channels,
      .epsilon = self->op.epsilon,
      .new_weight = self->op.new_weight,
      .is_batch_empty = x->count == 0};
  OD_TRY(launch_threads(function, call, channels ? channels : 1, &args));
  od_dims aligned;
  const od_shape vector = od_broadcast_along_axis(channels, axis, x->rank, &aligned);
  const od_shape shapes[] = {od_tensor_shape(x), vector, vector};
  const od_tensor *terms[] = {x, mean, factors, call->inputs[INPUT_OFFSET]};
  return map_launch(&self->apply, call, MAP_MAX_INPUTS, terms, shapes);
}

static od_status compute_batch_norm(void *kernel, od_compute *call) {
  od_tensor *factors;
  OD_TRY(require_indexable(call));
  OD_TRY(call->host->tensor_allocate(call->stream, OD_FLOAT32,
                                     od_tensor_shape(call->inputs[INPUT_SCALE]), &factors));
  od_status status = normalize(kernel, call, factors);
  call->host->tensor_release(factors);
  return status;
}

#define BATCH_NORM(op, constraints, ...) \
  CUDA_KERNEL(#op, constraints, create_batch_norm, compute_batch_norm, .in_place = "x", __VA_ARGS__)
GPU_BATCH_NORM_OPS(BATCH_NORM);
