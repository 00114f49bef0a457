// The ops whose formulas are in kernels/formulas.glsl.
#include "plugins/vulkan/ops/elementwise.h"

#include "opdock/sdk/broadcast.h"
#include "plugins/vulkan/ops/nest.h"

static const bool is_short[] = {
#define FORMULA(op, expression) true,
#define LONG_FORMULA(op, expression) false,
#define FLOAT_FORMULA LONG_FORMULA
#include "plugins/vulkan/kernels/formulas.glsl"
#undef FLOAT_FORMULA
#undef LONG_FORMULA
#undef FORMULA
};

od_status run_elementwise(vulkan_kernel *kernel, od_compute *call, const elementwise_step *step) {
  if (step->result->count == 0) return OD_OK;
  od_shape shapes[OD_LOOPS_OPERANDS];
  int count = 0;
  do {
    shapes[count] =
        step->shapes[count] ? *step->shapes[count] : od_tensor_shape(step->operands[count]);
  } while (++count < OD_LOOPS_OPERANDS && step->operands[count]);
  od_loops loops;
  od_broadcast_plan(shapes, count, od_tensor_shape(step->result), &loops);
  nest_walk walk;
  nest_begin(&walk, &loops, NEST_AXES, 0, 0);
  walk.constants.fault = kernel->fault;
  walk.constants.alpha = step->alpha;
  walk.constants.beta = step->beta;
  const launch work = {
      .shader = is_short[step->formula] ? SHADER_ELEMENTWISE_SHORT : SHADER_ELEMENTWISE,
      .operation = step->formula,
      .input_dtype = step->operands[count - 1]->dtype,
      .variant = walk.rank,
      .operand_count = (uint32_t)count,
      .first_dtype = step->operands[0]->dtype,
      .result = step->result,
      .operands = {step->operands[0], step->operands[1], step->operands[2]},
      PUSH(walk.constants)};
  while (nest_next(&walk)) OD_TRY(launch_groups(kernel, call, &work, nest_group_count(&walk)));
  return OD_OK;
}

od_status widen_result(od_compute *call, const od_tensor *result, od_tensor **out_wide) {
  *out_wide = NULL;
  if (!is_narrow_float(result->dtype)) return OD_OK;
  return call->host->tensor_allocate(call->stream, OD_FLOAT32, od_tensor_shape(result), out_wide);
}

od_status narrow_result(vulkan_kernel *kernel, od_compute *call, od_tensor *wide,
                        const od_tensor *result, od_status status) {
  const elementwise_step cast = {.formula = FORMULA_Cast, .result = result, .operands = {wide}};
  if (wide && !status) status = run_elementwise(kernel, call, &cast);
  call->host->tensor_release(wide);
  return status;
}

static od_status read_elementwise(od_node *node, vulkan_kernel *kernel) {
  OD_TRY(gpu_elementwise_read(node, &kernel->elementwise));
  kernel->fault = kernel->elementwise.fault;
  return OD_OK;
}

static od_status launch_step(void *state, od_compute *call, const gpu_map_step *map) {
  vulkan_kernel *kernel = state;
  elementwise_step step = {.formula = map->writes_ones ? FORMULA_OnesLike : kernel->operation,
                           .result = map->result,
                           .alpha = kernel->elementwise.alpha};
  for (int i = 0; i < OD_LOOPS_OPERANDS; i++) {
    step.operands[i] = map->operands[i];
    step.shapes[i] = &map->shapes[i];
  }
  return run_elementwise(kernel, call, &step);
}

static od_status compute_elementwise(void *state, od_compute *call) {
  vulkan_kernel *kernel = state;
  return gpu_elementwise_run(&kernel->elementwise, call, launch_step, kernel);
}

#define ALIAS(op, formula, constraints, ...)                           \
  VULKAN_KERNEL(#op, constraints, FORMULA_##formula, read_elementwise, \
                .compute = compute_elementwise, __VA_ARGS__)
#define ELEMENTWISE(op, constraints, ...) ALIAS(op, op, constraints, __VA_ARGS__)

GPU_UNARY_OPS(ELEMENTWISE);
GPU_BINARY_OPS(ELEMENTWISE);
GPU_TERNARY_OPS(ELEMENTWISE);
GPU_ELEMENTWISE_ALIASES(ALIAS);
