// Kernels that only move elements. The SDK turns each into strided copies.
#include "plugins/vulkan/ops/movement.h"

#include "opdock/sdk/permutation.h"
#include "plugins/vulkan/ops/nest.h"

static od_span elements_of(const od_tensor *tensor, int64_t first, int64_t count) {
  const uint64_t size = od_dtype_size(tensor->dtype);
  return (od_span){tensor->span.handle, tensor->span.offset + (uint64_t)first * size,
                   (uint64_t)count * size};
}

// If the source is contiguous along another axis than the target, makes that the second innermost.
static bool arrange_for_tiles(od_loops *loops) {
  const int64_t axis = gpu_transposed_axis(loops), second = loops->rank - 2;
  if (axis < 0) return false;
  const od_loops before = *loops;
  loops->dims[axis] = before.dims[second];
  loops->dims[second] = before.dims[axis];
  memcpy(loops->strides[axis], before.strides[second], sizeof before.strides[0]);
  memcpy(loops->strides[second], before.strides[axis], sizeof before.strides[0]);
  return true;
}

static int64_t tile_count(const nest_walk *walk) {
  const int64_t width = walk->constants.axes[0].size, height = walk->constants.axes[1].size;
  return walk->inner_count / (width * height) * divide_up(width, TRANSPOSE_TILE) *
         divide_up(height, TRANSPOSE_TILE);
}

// Rewrites a copy of 16-bit elements as one of words, which need no atomics, if its rows allow
// that.
static bool pair_elements(od_copy_plan *plan, bool has_source) {
  od_loops *loops = &plan->loops;
  const int64_t inner = loops->rank - 1, *steps = loops->strides[inner];
  int64_t bits = loops->dims[inner] | plan->source_first | plan->target_first;
  for (int64_t axis = 0; axis < inner; axis++)
    bits |= loops->strides[axis][OD_COPY_SOURCE] | loops->strides[axis][OD_COPY_TARGET];
  if (bits & 1 || steps[OD_COPY_TARGET] != 1 || (has_source && steps[OD_COPY_SOURCE] != 1))
    return false;
  const od_copy_plan given = *plan;
  od_copy_plan_init(plan, given.source_first / 2, given.target_first / 2);
  for (int64_t axis = 0; axis < inner; axis++) {
    const int64_t *strides = given.loops.strides[axis];
    od_copy_plan_append(plan, given.loops.dims[axis], strides[OD_COPY_SOURCE] / 2,
                        strides[OD_COPY_TARGET] / 2);
  }
  od_copy_plan_append(plan, given.loops.dims[inner] / 2, has_source, 1);
  return true;
}

od_status run_copy(void *state, od_compute *call, const od_copy_plan *plan, od_tensor *target,
                   const od_tensor *source) {
  vulkan_kernel *kernel = state;
  const od_loops *loops = &plan->loops;
  if (loops->count == 1 || (loops->rank == 1 && loops->strides[0][OD_COPY_TARGET] == 1)) {
    const od_span run = elements_of(target, plan->target_first, loops->count);
    if (!source) return kernel->vulkan->zero(call->stream, run);
    if (loops->count == 1 || loops->strides[0][OD_COPY_SOURCE] == 1) {
      return kernel->vulkan->copy(call->stream, run,
                                  elements_of(source, plan->source_first, loops->count));
    }
  }
  od_copy_plan own = *plan;
  od_tensor result = *target;
  if (is_narrow_float(result.dtype) && pair_elements(&own, source)) result.dtype = OD_INT32;
  const bool is_tiled = arrange_for_tiles(&own.loops);
  nest_walk walk;
  nest_begin(&walk, &own.loops, NEST_AXES, own.source_first, own.target_first);
  const launch work = {.shader = is_tiled ? SHADER_TRANSPOSE : SHADER_COPY,
                       .operation = source ? COPY_ELEMENTS : COPY_ZEROS,
                       .input_dtype = result.dtype,
                       .variant = walk.rank,
                       .result = &result,
                       .operands = {source},
                       PUSH(walk.constants)};
  const int64_t group_count = is_tiled ? tile_count(&walk) : nest_group_count(&walk);
  while (nest_next(&walk)) OD_TRY(launch_groups(kernel, call, &work, group_count));
  return OD_OK;
}

od_status run_transpose(vulkan_kernel *kernel, od_compute *call, const od_tensor *source,
                        const int64_t *permutation, od_tensor *target) {
  if (target->count == 0) return OD_OK;
  od_copy_plan plan;
  od_permutation_plan(od_tensor_shape(source), permutation, &plan);
  return run_copy(kernel, call, &plan, target, source);
}

static od_status compute_transpose(void *kernel, od_compute *call) {
  const od_tensor *x = call->inputs[0];
  od_dims permutation;
  OD_TRY(od_permutation_read(call->inputs[1], x->rank, &permutation));
  return run_transpose(kernel, call, x, permutation.dims, call->outputs[0]);
}

#define TRANSPOSE(op, constraints, ...) \
  VULKAN_KERNEL(#op, constraints, 0, NULL, .compute = compute_transpose, __VA_ARGS__)
GPU_TRANSPOSE_OPS(TRANSPOSE, NUMBERS_AND_BOOL);

static od_status read_layout(od_node *node, vulkan_kernel *kernel) {
  return od_layout_read(node, &kernel->layout);
}

static od_status compute_layout(void *state, od_compute *call) {
  vulkan_kernel *kernel = state;
  return od_layout_run(&kernel->layout, call, run_copy, kernel);
}

#define LAYOUT(op, host_inputs)                                                        \
  VULKAN_KERNEL(op, "T: " NUMBERS_AND_BOOL, 0, read_layout, .compute = compute_layout, \
                .host_memory = host_inputs)

OD_LAYOUT_OPS(LAYOUT);
