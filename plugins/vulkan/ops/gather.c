// Kernels that pick each element by an index, or by its position.
#include "plugins/vulkan/ops/launch.h"

static od_status read_gather(od_node *node, vulkan_kernel *kernel) {
  OD_TRY(gpu_gather_read(node, &kernel->gather));
  kernel->fault = kernel->gather.fault;
  return OD_OK;
}

static od_status compute_gather(void *state, od_compute *call) {
  vulkan_kernel *kernel = state;
  const od_tensor *params = call->inputs[0], *indices = call->inputs[1];
  gpu_gather_plan plan;
  OD_TRY(gpu_plan_gather(&kernel->gather, call, &plan));
  od_tensor result = *call->outputs[0];
  if (is_narrow_float(result.dtype) && plan.inner % 2 == 0) {  // Whole words need no atomics.
    result.dtype = OD_INT32;
    result.count = plan.count /= 2;
    plan.inner /= 2;
  }
  const launch work = {.shader = SHADER_GATHER,
                       .input_dtype = indices->dtype,
                       .result = &result,
                       .operands = {params, indices},
                       PUSH(plan)};
  return launch_for_each_element(kernel, call, &work);
}

#define GATHER(op, constraints, ...) \
  VULKAN_KERNEL(#op, constraints, 0, read_gather, .compute = compute_gather, __VA_ARGS__)
GPU_GATHER_OPS(GATHER, NUMBERS_AND_BOOL, ", Tindices: index");

static od_status read_one_hot(od_node *node, vulkan_kernel *kernel) {
  kernel->one_hot_axis = od_node_int(node, "axis");
  return OD_OK;
}

static od_status compute_one_hot(void *state, od_compute *call) {
  vulkan_kernel *kernel = state;
  const gpu_one_hot_plan plan = gpu_plan_one_hot(kernel->one_hot_axis, call);
  const launch work = {.shader = SHADER_ONE_HOT,
                       .input_dtype = call->inputs[0]->dtype,
                       .result = call->outputs[0],
                       .operands = {call->inputs[0], call->inputs[2], call->inputs[3]},
                       PUSH(plan)};
  return launch_for_each_element(kernel, call, &work);
}

#define ONE_HOT(op, constraints, ...) \
  VULKAN_KERNEL(#op, constraints, 0, read_one_hot, .compute = compute_one_hot, __VA_ARGS__)
GPU_ONE_HOT_OPS(ONE_HOT);

static od_status compute_band(void *kernel, od_compute *call) {
  const gpu_band_plan plan = gpu_plan_band(call);
  const launch work = {.shader = SHADER_BAND,
                       .input_dtype = call->inputs[0]->dtype,
                       .result = call->outputs[0],
                       .operands = {call->inputs[0]},
                       PUSH(plan)};
  return launch_for_each_element(kernel, call, &work);
}

#define BAND(op, constraints, ...) \
  VULKAN_KERNEL(#op, constraints, 0, NULL, .compute = compute_band, __VA_ARGS__)
GPU_BAND_OPS(BAND);
