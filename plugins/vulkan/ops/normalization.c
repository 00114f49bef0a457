// Kernels that rescale a tensor by statistics of its rows or channels.
#include "plugins/vulkan/ops/elementwise.h"
#include "plugins/vulkan/ops/reductions.h"

// A longer row is shared among work groups.
enum { LONGEST_ROW_IN_ONE_GROUP = 1 << 15 };

static od_status softmax_in_steps(vulkan_kernel *kernel, od_compute *call, const od_tensor *largest,
                                  const od_tensor *total) {
  const od_tensor *logits = call->inputs[0];
  const od_axis_set last = (od_axis_set)1 << (logits->rank - 1);
  OD_TRY(run_reduction(kernel, call,
                       &(reduction_step){OP_MAXIMUM, OF_ELEMENTS, logits, last, NULL, largest}));
  OD_TRY(run_reduction(kernel, call,
                       &(reduction_step){OP_ADD, OF_EXP_DEVIATIONS, logits, last, largest, total}));
  od_dims storage;
  OD_TRY(od_reduction_shape(od_tensor_shape(logits), last, true, &storage));
  const od_shape column = od_dims_shape(&storage);
  const elementwise_step step = {.operation = kernel->operation,
                                 .result = call->outputs[0],
                                 .operands = {logits, largest, total},
                                 .shapes = {NULL, &column, &column}};
  return run_elementwise(kernel, call, &step);
}

static od_status softmax_of_long_rows(vulkan_kernel *kernel, od_compute *call, int64_t rows) {
  od_tensor *largest = NULL, *total = NULL;
  od_status status = allocate_temporary(call, OD_FLOAT32, rows, &largest);
  if (!status) status = allocate_temporary(call, OD_FLOAT32, rows, &total);
  if (!status) status = softmax_in_steps(kernel, call, largest, total);
  call->host->tensor_release(largest);
  call->host->tensor_release(total);
  return status;
}

static od_status compute_softmax(void *state, od_compute *call) {
  vulkan_kernel *kernel = state;
  const od_tensor *logits = call->inputs[0];
  const int64_t length = logits->dims[logits->rank - 1], rows = logits->count / length;
  if (length > LONGEST_ROW_IN_ONE_GROUP) return softmax_of_long_rows(kernel, call, rows);
  const struct {
    uint32_t count, length, lanes;
  } constants = {(uint32_t)rows, (uint32_t)length, lanes_for(length, 1)};
  const launch work = {.shader = SHADER_SOFTMAX,
                       .operation = kernel->operation,
                       .input_dtype = OD_FLOAT32,
                       .result = call->outputs[0],
                       .operands = {logits},
                       PUSH(constants)};
  return launch_groups(kernel, call, &work, divide_up(rows, GROUP_SIZE / constants.lanes));
}

VULKAN_KERNEL("Softmax", "T: float32", OP_SOFTMAX, NULL, .compute = compute_softmax);
VULKAN_KERNEL("LogSoftmax", "T: float32", OP_LOG_SOFTMAX, NULL, .compute = compute_softmax);

enum { INPUT_X, INPUT_SCALE, INPUT_OFFSET, INPUT_MEAN, INPUT_VARIANCE };
enum {
  OUTPUT_Y,
  OUTPUT_MEAN,
  OUTPUT_VARIANCE,
  OUTPUT_USED_MEAN,
  OUTPUT_USED_VARIANCE,
  OUTPUT_UNUSED
};

static od_status read_batch_norm(od_node *node, vulkan_kernel *kernel) {
  kernel->channels_first = od_node_channels_first(node);
  kernel->batch_norm.is_training = od_node_bool(node, "is_training");
  kernel->batch_norm.epsilon = (float)od_node_float(node, "epsilon");
  kernel->batch_norm.new_weight = (float)od_node_float(node, "exponential_avg_factor");
  return OD_OK;
}

// Moves a running statistic towards `correction` times this batch's. The old one may be empty if it
// has no weight.
static od_status update_running(vulkan_kernel *kernel, od_compute *call, const od_tensor *batch,
                                float correction, const od_tensor *old, const od_tensor *result) {
  const float weight = kernel->batch_norm.is_training ? kernel->batch_norm.new_weight : 1;
  const elementwise_step step = {.operation = weight == 1 ? OP_SCALE : OP_BLEND,
                                 .result = result,
                                 .operands = {batch, weight == 1 ? NULL : old},
                                 .alpha = weight * correction,
                                 .beta = 1 - weight};
  return run_elementwise(kernel, call, &step);
}

static od_status measure_statistics(vulkan_kernel *kernel, od_compute *call, int64_t channel_axis) {
  const od_tensor *x = call->inputs[INPUT_X];
  const od_tensor *mean = call->outputs[OUTPUT_USED_MEAN],
                  *variance = call->outputs[OUTPUT_USED_VARIANCE];
  const od_axis_set axes = ~((od_axis_set)1 << channel_axis);
  OD_TRY(run_reduction(kernel, call, &(reduction_step){OP_MEAN, OF_ELEMENTS, x, axes, NULL, mean}));
  OD_TRY(run_reduction(kernel, call,
                       &(reduction_step){OP_MEAN, OF_SQUARED_DEVIATIONS, x, axes, mean, variance}));
  const int64_t samples = mean->count ? x->count / mean->count : 0;
  const float unbiased = samples > 1 ? (float)samples / (float)(samples - 1) : 1;
  OD_TRY(
      update_running(kernel, call, mean, 1, call->inputs[INPUT_MEAN], call->outputs[OUTPUT_MEAN]));
  return update_running(kernel, call, variance, unbiased, call->inputs[INPUT_VARIANCE],
                        call->outputs[OUTPUT_VARIANCE]);
}

static od_status pass_statistics_on(const vulkan_kernel *kernel, od_compute *call) {
  for (int i = OUTPUT_MEAN; i < OUTPUT_UNUSED; i++) {
    const bool is_mean = i == OUTPUT_MEAN || i == OUTPUT_USED_MEAN;
    OD_TRY(kernel->vulkan->copy(call->stream, call->outputs[i]->span,
                                call->inputs[is_mean ? INPUT_MEAN : INPUT_VARIANCE]->span));
  }
  return OD_OK;
}

static od_status compute_batch_norm(void *state, od_compute *call) {
  vulkan_kernel *kernel = state;
  const od_tensor *const *inputs = call->inputs, *x = inputs[INPUT_X];
  od_tensor *const *outputs = call->outputs;
  const int64_t axis = kernel->channels_first ? 1 : x->rank - 1;
  // In either mode, an empty batch has statistics of NaN and reserve spaces of zero.
  const bool measures = kernel->batch_norm.is_training || x->count == 0;
  OD_TRY(measures ? measure_statistics(kernel, call, axis) : pass_statistics_on(kernel, call));
  for (int64_t i = x->count ? OUTPUT_UNUSED : OUTPUT_USED_MEAN; i < call->output_count; i++) {
    OD_TRY(kernel->vulkan->zero(call->stream, outputs[i]->span));
  }
  const struct {
    uint32_t count, channels, inner;
    float epsilon;
  } constants = {(uint32_t)x->count, (uint32_t)x->dims[axis],
                 (uint32_t)od_shape_product(od_tensor_shape(x), axis + 1, x->rank),
                 kernel->batch_norm.epsilon};
  const launch work = {
      .shader = SHADER_BATCH_NORM,
      .input_dtype = OD_FLOAT32,
      .result = outputs[OUTPUT_Y],
      .operands = {x, inputs[INPUT_SCALE], inputs[INPUT_OFFSET],
                   measures ? outputs[OUTPUT_USED_MEAN] : inputs[INPUT_MEAN],
                   measures ? outputs[OUTPUT_USED_VARIANCE] : inputs[INPUT_VARIANCE]},
      PUSH(constants)};
  return launch_for_each_element(kernel, call, &work);
}

VULKAN_KERNEL("FusedBatchNorm", "", 0, read_batch_norm, .compute = compute_batch_norm);
VULKAN_KERNEL("FusedBatchNormV3", "T: float32, U: float32", 0, read_batch_norm,
              .compute = compute_batch_norm);
