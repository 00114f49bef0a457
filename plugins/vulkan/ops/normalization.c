// Kernels that rescale a tensor by statistics of its rows or channels.
#include <inttypes.h>

#include "plugins/vulkan/ops/elementwise.h"
#include "plugins/vulkan/ops/reductions.h"

// A longer row of a softmax is shared among work groups. One of a norm is refused.
enum { LONGEST_ROW_IN_ONE_GROUP = 1 << 15, LONGEST_NORMALIZED_ROW = GROUP_SIZE * TERMS_PER_PASS };

// Mirrors kernels/rows.glsl.
typedef struct row_constants {
  uint32_t count, length, lanes, flags;
  float epsilon;
} row_constants;

// Fills in the sizes, and all of `work` but its shader and operands.
static od_status launch_rows(vulkan_kernel *kernel, od_compute *call, launch work,
                             row_constants rows) {
  const od_tensor *x = call->inputs[0];
  const int64_t length = x->dims[x->rank - 1];
  rows.count = (uint32_t)od_shape_product(od_tensor_shape(x), 0, x->rank - 1);
  rows.length = (uint32_t)length;
  rows.lanes = lanes_for(length % 4 ? length : length / 4, 1);
  work.operation = kernel->operation;
  work.input_dtype = x->dtype;
  work.variant = length % 4 ? 0 : QUADS;
  work.result = call->outputs[0];
  work.constants = &rows;
  work.constant_bytes = sizeof rows;
  return launch_groups(kernel, call, &work, divide_up(rows.count, GROUP_SIZE / rows.lanes));
}

static od_status require_short_rows(od_shape x) {
  const int64_t length = od_shape_dim(x, x.rank - 1);
  if (length <= LONGEST_NORMALIZED_ROW) return OD_OK;
  return od_errorf(OD_UNIMPLEMENTED,
                   "a row has %" PRId64 " elements, but the kernel takes at most %d", length,
                   LONGEST_NORMALIZED_ROW);
}

static od_status read_row_norm(od_node *node, vulkan_kernel *kernel) {
  kernel->operation = node->output_count > 1 ? NORM_CENTERED : NORM_RMS;
  kernel->epsilon = (float)od_node_float(node, "epsilon");
  return require_short_rows(od_node_input_shape(node, 0));
}

static od_status compute_row_norm(void *state, od_compute *call) {
  vulkan_kernel *kernel = state;
  OD_TRY(require_short_rows(od_tensor_shape(call->inputs[0])));
  launch work = {.shader = SHADER_ROW_NORM, .operands = {call->inputs[0], call->inputs[1]}};
  if (kernel->operation == NORM_CENTERED) {
    work.operands[2] = call->inputs[2];
    work.operands[3] = call->outputs[1];
    work.operands[4] = call->outputs[2];
  }
  const uint32_t flags = (work.operands[1] ? WITH_SCALE : 0) | (work.operands[2] ? WITH_BIAS : 0);
  return launch_rows(kernel, call, work,
                     (row_constants){.flags = flags, .epsilon = kernel->epsilon});
}

#define ROW_NORM(op, constraints, ...) \
  VULKAN_KERNEL(#op, constraints, 0, read_row_norm, .compute = compute_row_norm, __VA_ARGS__)
GPU_ROW_NORM_OPS(ROW_NORM);

static od_status softmax_in_steps(vulkan_kernel *kernel, od_compute *call, const od_tensor *largest,
                                  const od_tensor *total) {
  const od_tensor *logits = call->inputs[0];
  const od_axis_set last = (od_axis_set)1 << (logits->rank - 1);
  OD_TRY(run_reduction(kernel, call,
                       &(reduction_step){REDUCE_MAX, OF_ELEMENTS, logits, last, NULL, largest}));
  OD_TRY(run_reduction(
      kernel, call,
      &(reduction_step){REDUCE_SUM, OF_EXP_DEVIATIONS, logits, last, largest, total}));
  od_dims storage;
  OD_TRY(od_reduction_shape(od_tensor_shape(logits), last, true, &storage));
  const od_shape column = od_dims_shape(&storage);
  const bool takes_log = kernel->operation == SOFTMAX_LOG;
  const elementwise_step step = {.formula = takes_log ? FORMULA_LogSoftmax : FORMULA_Softmax,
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
  return launch_rows(kernel, call, (launch){.shader = SHADER_SOFTMAX, .operands = {logits}},
                     (row_constants){0});
}

enum { OPERATION_Softmax = SOFTMAX_PLAIN, OPERATION_LogSoftmax = SOFTMAX_LOG };

#define SOFTMAX(op, constraints, ...) \
  VULKAN_KERNEL(#op, constraints, OPERATION_##op, NULL, .compute = compute_softmax, __VA_ARGS__)
GPU_SOFTMAX_OPS(SOFTMAX);

static od_status read_batch_norm(od_node *node, vulkan_kernel *kernel) {
  kernel->batch_norm = gpu_batch_norm_read(node);
  return OD_OK;
}

// Moves a running statistic towards `correction` times this batch's. The old one may be empty if it
// has no weight.
static od_status update_running(vulkan_kernel *kernel, od_compute *call, const od_tensor *batch,
                                float correction, const od_tensor *old, const od_tensor *result) {
  const float weight = kernel->batch_norm.new_weight;
  const elementwise_step step = {.formula = weight == 1 ? FORMULA_Scale : FORMULA_Blend,
                                 .result = result,
                                 .operands = {batch, weight == 1 ? NULL : old},
                                 .alpha = weight * correction,
                                 .beta = 1 - weight};
  return run_elementwise(kernel, call, &step);
}

static od_status measure_statistics(vulkan_kernel *kernel, od_compute *call,
                                    const gpu_batch_norm_plan *plan) {
  const od_tensor *x = call->inputs[INPUT_X];
  const od_tensor *mean = call->outputs[OUTPUT_USED_MEAN],
                  *variance = call->outputs[OUTPUT_USED_VARIANCE];
  const od_axis_set axes = ~((od_axis_set)1 << plan->axis);
  OD_TRY(run_reduction(kernel, call,
                       &(reduction_step){REDUCE_MEAN, OF_ELEMENTS, x, axes, NULL, mean}));
  OD_TRY(run_reduction(
      kernel, call,
      &(reduction_step){REDUCE_MEAN, OF_SQUARED_DEVIATIONS, x, axes, mean, variance}));
  OD_TRY(
      update_running(kernel, call, mean, 1, call->inputs[INPUT_MEAN], call->outputs[OUTPUT_MEAN]));
  return update_running(kernel, call, variance, plan->variance_correction,
                        call->inputs[INPUT_VARIANCE], call->outputs[OUTPUT_VARIANCE]);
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
  const gpu_batch_norm_plan plan = gpu_batch_norm_plan_for(&kernel->batch_norm, x);
  const bool measures = plan.measures;
  OD_TRY(measures ? measure_statistics(kernel, call, &plan) : pass_statistics_on(kernel, call));
  // An empty batch has reserve spaces of zero.
  for (int64_t i = x->count ? OUTPUT_UNUSED : OUTPUT_USED_MEAN; i < call->output_count; i++) {
    OD_TRY(kernel->vulkan->zero(call->stream, outputs[i]->span));
  }
  const struct {
    uint32_t count, channels, inner;
    float epsilon;
  } constants = {(uint32_t)x->count, (uint32_t)plan.channels,
                 (uint32_t)od_shape_product(od_tensor_shape(x), plan.axis + 1, x->rank),
                 kernel->batch_norm.epsilon};
  const launch work = {
      .shader = SHADER_BATCH_NORM,
      .input_dtype = x->dtype,
      .result = outputs[OUTPUT_Y],
      .operands = {x, inputs[INPUT_SCALE], inputs[INPUT_OFFSET],
                   measures ? outputs[OUTPUT_USED_MEAN] : inputs[INPUT_MEAN],
                   measures ? outputs[OUTPUT_USED_VARIANCE] : inputs[INPUT_VARIANCE]},
      PUSH(constants)};
  return launch_for_each_element(kernel, call, &work);
}

#define BATCH_NORM(op, constraints, ...) \
  VULKAN_KERNEL(#op, constraints, 0, read_batch_norm, .compute = compute_batch_norm, __VA_ARGS__)
GPU_BATCH_NORM_OPS(BATCH_NORM);
