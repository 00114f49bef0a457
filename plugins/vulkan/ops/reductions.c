// Kernels that combine the elements along some axes. The input is seen as [outer, length, inner],
// and each pass shortens the length, so that sums form a tree and large ones fill the device.
#include "plugins/vulkan/ops/reductions.h"

#include "opdock/sdk/elements.h"
#include "plugins/gpu_common/scan.h"
#include "plugins/vulkan/ops/movement.h"

enum {
  FEWEST_TERMS_PER_LANE = 4,
  MOST_TERMS_PER_LANE = 64,
  COALESCED_ELEMENTS = 32  // Neighbouring invocations should read a run this long.
};

uint32_t lanes_for(int64_t length, int64_t inner) {
  const int64_t side_by_side = min_int(inner, COALESCED_ELEMENTS);
  int64_t lanes = 1;
  while (lanes * FEWEST_TERMS_PER_LANE < length && 2 * lanes * side_by_side <= GROUP_SIZE)
    lanes *= 2;
  return (uint32_t)lanes;
}

// Mirrors kernels/reduce.comp.
typedef struct pass_constants {
  uint32_t result_count, length, inner, parts, part_length, lanes, whole_length;
} pass_constants;

static bool finds_position(uint32_t operation) {
  return operation == REDUCE_ARG_MAX || operation == REDUCE_ARG_MIN;
}

static od_dtype partial_dtype(const reduction_step *step) {
  if (finds_position(step->operation)) return OD_INT32;
  if (od_dtype_is_floating(step->source->dtype)) return OD_FLOAT32;
  return step->operation == REDUCE_MEAN ? OD_INT64 : step->source->dtype;
}

// `earlier` is what the pass before wrote, or null.
static od_status run_pass(vulkan_kernel *kernel, od_compute *call, const reduction_step *step,
                          const pass_constants *pass, const od_tensor *earlier,
                          const od_tensor *result) {
  const bool postpones_division = step->operation == REDUCE_MEAN && result != step->result;
  launch work = {.shader = SHADER_REDUCE,
                 .operation = postpones_division ? REDUCE_SUM : step->operation,
                 .variant = step->terms,
                 .result = result,
                 .operands = {step->source, step->centers},
                 PUSH(*pass)};
  if (earlier) {
    const bool holds_positions = finds_position(step->operation);
    work.variant = holds_positions ? OF_CANDIDATES : OF_ELEMENTS;
    work.operands[holds_positions ? 1 : 0] = earlier;
  }
  work.input_dtype = work.operands[0]->dtype;
  return launch_groups(kernel, call, &work, divide_up(result->count, GROUP_SIZE / pass->lanes));
}

static od_status run_passes(vulkan_kernel *kernel, od_compute *call, const reduction_step *step,
                            int64_t inner) {
  const int64_t whole_length = step->source->count / step->result->count;
  od_tensor *earlier = NULL;
  od_status status = OD_OK;
  int64_t length = whole_length;
  do {
    const uint32_t lanes = lanes_for(length, inner), part_length = lanes * MOST_TERMS_PER_LANE;
    const int64_t parts = length ? divide_up(length, part_length) : 1;
    const int64_t count = step->result->count * parts;
    const pass_constants pass = {(uint32_t)count,       (uint32_t)length, (uint32_t)inner,
                                 (uint32_t)parts,       part_length,      lanes,
                                 (uint32_t)whole_length};
    od_tensor *partial = NULL;
    if (parts > 1) status = allocate_temporary(call, partial_dtype(step), count, &partial);
    if (!status)
      status = run_pass(kernel, call, step, &pass, earlier, partial ? partial : step->result);
    call->host->tensor_release(earlier);
    earlier = partial;
    length = parts;
  } while (!status && length > 1);
  call->host->tensor_release(earlier);
  return status;
}

// For reduced axes that are not neighbours: moves them to the end first.
static od_status gather_axes_and_reduce(vulkan_kernel *kernel, od_compute *call,
                                        const reduction_step *step) {
  const od_tensor *source = step->source;
  int64_t permutation[OD_DIMS_MAX_RANK], count = 0;
  for (od_axis_set is_reduced = 0; is_reduced <= 1; is_reduced++) {
    for (int64_t axis = 0; axis < source->rank; axis++) {
      if ((step->axes >> axis & 1) == is_reduced) permutation[count++] = axis;
    }
  }
  od_tensor *rows;
  OD_TRY(allocate_temporary(call, source->dtype, source->count, &rows));
  reduction_step over_rows = *step;
  over_rows.source = rows;
  od_status status = run_transpose(kernel, call, source, permutation, rows);
  if (!status) status = run_passes(kernel, call, &over_rows, 1);
  call->host->tensor_release(rows);
  return status;
}

od_status run_reduction(vulkan_kernel *kernel, od_compute *call, const reduction_step *step) {
  if (step->result->count == 0) return OD_OK;
  if (step->source->count <= step->result->count) return run_passes(kernel, call, step, 1);
  od_reduction plan;
  od_reduction_plan(od_tensor_shape(step->source), step->axes, &plan);
  if (plan.reduced.rank > 1) return gather_axes_and_reduce(kernel, call, step);
  return run_passes(kernel, call, step, od_loops_inner_stride(&plan.reduced, 0));
}

static od_status compute_reduction(void *state, od_compute *call) {
  vulkan_kernel *kernel = state;
  reduction_step step = {.operation = kernel->operation,
                         .terms = OF_ELEMENTS,
                         .source = call->inputs[0],
                         .result = call->outputs[0]};
  OD_TRY(od_reduction_axes(call->inputs[1], step.source->rank, &step.axes));
  return run_reduction(kernel, call, &step);
}

enum {
  OPERATION_All = REDUCE_MIN,
  OPERATION_Any = REDUCE_MAX,
  OPERATION_ArgMax = REDUCE_ARG_MAX,
  OPERATION_ArgMin = REDUCE_ARG_MIN,
  OPERATION_Max = REDUCE_MAX,
  OPERATION_Mean = REDUCE_MEAN,
  OPERATION_Min = REDUCE_MIN,
  OPERATION_Prod = REDUCE_PRODUCT,
  OPERATION_Sum = REDUCE_SUM
};

#define REDUCTION(op, constraints, ...) \
  VULKAN_KERNEL(#op, constraints, OPERATION_##op, NULL, .compute = compute_reduction, __VA_ARGS__)
GPU_REDUCTION_OPS(REDUCTION, ", output_type: index");

static od_status read_scan(od_node *node, vulkan_kernel *kernel) {
  kernel->scan = gpu_scan_read(node);
  return OD_OK;
}

static od_status compute_scan(void *state, od_compute *call) {
  vulkan_kernel *kernel = state;
  struct {
    gpu_scan_plan plan;
    uint32_t lanes, begin, end;
  } pass = {.plan = kernel->scan};
  OD_TRY(gpu_plan_scan(call, &pass.plan));
  const int64_t length = pass.plan.length, lines = pass.plan.lines;
  pass.lanes = lanes_for(length, pass.plan.inner);
  const int64_t step = (int64_t)pass.lanes * TERMS_PER_PASS;
  od_tensor *carries = NULL;
  if (length > step) OD_TRY(allocate_temporary(call, OD_INT64, lines, &carries));
  const launch work = {.shader = SHADER_SCAN,
                       .input_dtype = call->inputs[0]->dtype,
                       .result = call->outputs[0],
                       .operands = {call->inputs[0], carries},
                       PUSH(pass),
                       .cost = (uint64_t)(lines * min_int(length, step)) * PLAIN_TERM_COST};
  od_status status = OD_OK;
  for (; !status && pass.begin < length; pass.begin = pass.end) {
    pass.end = (uint32_t)min_int(pass.begin + step, length);
    status = launch_groups(kernel, call, &work, divide_up(lines, GROUP_SIZE / pass.lanes));
  }
  call->host->tensor_release(carries);
  return status;
}

#define SCAN(op, constraints, ...) \
  VULKAN_KERNEL(#op, constraints, 0, read_scan, .compute = compute_scan, __VA_ARGS__)
GPU_SCAN_OPS(SCAN);
