// The ops of kernels/normalization.cu.
#include "opdock/sdk/broadcast.h"
#include "plugins/cuda/ops/map.h"
#include "plugins/cuda/ops/reductions.h"
#include "plugins/gpu_common/batch_norm.h"

DECLARE_FATBIN(normalization);

typedef struct row_kernel {
  gpu_function function;
  bool takes_log;  // Of a softmax.
  float epsilon;   // Of a norm.
} row_kernel;

// Every input has the rows' dtype and length.
static od_status launch_rows(gpu_function function, od_compute *call, row_args *matrix,
                             void *args) {
  const od_tensor *x = call->inputs[0];
  const int64_t columns = x->dims[x->rank - 1];
  const uint64_t row_bytes = (uint64_t)columns * od_dtype_size(x->dtype);
  OD_TRY(require_indexable(call));
  *matrix = (row_args){.input = address_of(function, x),
                       .output = address_of(function, call->outputs[0]),
                       .rows = (uint32_t)od_shape_product(od_tensor_shape(x), 0, x->rank - 1),
                       .columns = (uint32_t)columns};
  matrix->has_packs = row_bytes % PACK_BYTES == 0 && is_aligned(matrix->output, PACK_BYTES);
  for (int64_t i = 0; i < call->input_count; i++)
    matrix->has_packs &= is_aligned(address_of(function, call->inputs[i]), PACK_BYTES);
  matrix->team = team_for(matrix->has_packs ? (int64_t)(row_bytes / PACK_BYTES) : columns);
  return launch_blocks(function, call, blocks_for_teams(matrix->rows, matrix->team), 1, args);
}

static od_status create_row_norm(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  row_kernel kernel = {.epsilon = (float)od_node_float(node, "epsilon")};
  OD_TRY(function_load(node, FATBIN(normalization), "RowNorm", node->input_dtypes[0],
                       &kernel.function));
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

static od_status compute_row_norm(void *kernel, od_compute *call) {
  const row_kernel *self = kernel;
  row_norm_args args = {.scale = address_of(self->function, call->inputs[1]),
                        .epsilon = self->epsilon};
  if (call->output_count > 1) {
    args.bias = address_of(self->function, call->inputs[2]);
    args.means = address_of(self->function, call->outputs[1]);
    args.inverse_deviations = address_of(self->function, call->outputs[2]);
  }
  return launch_rows(self->function, call, &args.matrix, &args);
}

#define ROW_NORM(op, constraints, ...) \
  CUDA_KERNEL(#op, constraints, create_row_norm, compute_row_norm, .in_place = "x", __VA_ARGS__)
GPU_ROW_NORM_OPS(ROW_NORM);

static od_status create_softmax(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  row_kernel kernel = {.takes_log = strcmp(node->op, "LogSoftmax") == 0};
  OD_TRY(function_load(node, FATBIN(normalization), "Softmax", node->input_dtypes[0],
                       &kernel.function));
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

static od_status compute_softmax(void *kernel, od_compute *call) {
  const row_kernel *self = kernel;
  softmax_args args = {.takes_log = self->takes_log};
  return launch_rows(self->function, call, &args.matrix, &args);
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
  OD_TRY(module_find(&module, &kernel.apply.function, "FusedBatchNorm_apply_%s",
                     od_dtype_name(node->input_dtypes[0])));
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
