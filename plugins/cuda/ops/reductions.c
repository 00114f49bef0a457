#include "plugins/cuda/ops/reductions.h"

#include "opdock/sdk/elements.h"
#include "plugins/gpu_common/scan.h"

DECLARE_FATBIN(reductions);

enum {
  BLOCKS_PER_MULTIPROCESSOR = 8,  // Enough to fill one.
  LEAST_LOADS_PER_PART = 16,      // For each thread; fewer would not pay for the second launch.
  WARP_THREADS_LOG2 = 5
};

od_status reducer_load(od_node *node, const char *name, reducer *out) {
  const od_dtype dtype = node->input_dtypes[0];
  gpu_module module;
  OD_TRY(module_load(node, FATBIN(reductions), &module));
  OD_TRY(module_find(&module, &out->reduce, "%s_%s", name, od_dtype_name(dtype)));
  return module_find(&module, &out->join, "%s_%s_join", name,
                     od_dtype_name(od_dtype_is_floating(dtype) ? OD_FLOAT32 : dtype));
}

// For where it is neighbouring teams that read neighbouring elements, so a warp holds many teams.
static team_shape teams_abreast(int64_t teams, int64_t loads) {
  const int64_t abreast_log2 = min_int(log2_up(teams), WARP_THREADS_LOG2);
  const uint32_t size_log2 =
      (uint32_t)min_int(team_for(loads).size_log2, BLOCK_THREADS_LOG2 - abreast_log2);
  return (team_shape){size_log2, BLOCK_THREADS_LOG2 - size_log2};
}

// Arranges the threads so that neighbours read neighbouring elements, and returns how many loads a
// team has to do.
static int64_t arrange_teams(const od_reduction *plan, od_dtype dtype, reduce_args *args) {
  const od_loops *kept = &plan->kept, *reduced = &plan->reduced;
  const bool is_input_aligned = starts_quad(args->input, dtype);
  if (od_loops_inner_stride(reduced, 0) == 1) {
    const bool has_quads =
        is_input_aligned && (od_loops_inner_size(reduced) % QUAD == 0 || kept->count == 1);
    args->reduced_quads = has_quads ? args->reduced.count / QUAD : 0;
    const int64_t loads = has_quads ? args->reduced_quads : reduced->count;
    args->team = team_for(loads);
    return loads;
  }
  args->has_kept_quads = is_input_aligned && od_loops_inner_size(kept) % QUAD == 0;
  const int64_t teams = args->has_kept_quads ? kept->count / QUAD : kept->count;
  args->team = teams_abreast(teams, reduced->count);
  return reduced->count;
}

static od_status launch_in_parts(const reducer *self, od_compute *call, int64_t blocks,
                                 reduce_args *args) {
  od_span partials;
  OD_TRY(od_compute_workspace(
      call, (uint64_t)args->kept.count * args->parts * REDUCE_MAX_TOTAL_BYTES, &partials));
  args->partials = self->reduce.cuda->address(partials);
  OD_TRY(launch_blocks(self->reduce, call, blocks, args->parts, args));
  args->team = team_for(args->parts);
  return launch_blocks(self->join, call, blocks_for_teams(args->kept.count, args->team), 1, args);
}

od_status reducer_launch(const reducer *self, od_compute *call, od_axis_set axes,
                         const od_tensor *centers, od_tensor *output) {
  const od_tensor *input = call->inputs[0];
  if (output->count == 0) return OD_OK;
  od_reduction plan;
  if (input->count > 0) {
    od_reduction_plan(od_tensor_shape(input), axes, &plan);
  } else {  // Its other axes may be of any size.
    od_reduction_plan(od_shape_of(2, (int64_t[]){0, output->count}), 1, &plan);
  }
  reduce_args args = {.input = address_of(self->reduce, input),
                      .output = address_of(self->reduce, output),
                      .centers = centers ? address_of(self->reduce, centers) : NULL,
                      .output_dtype = output->dtype,
                      .parts = 1};
  OD_TRY(nest_from_loops(&plan.kept, &args.kept));
  OD_TRY(nest_from_loops(&plan.reduced, &args.reduced));
  const int64_t loads = arrange_teams(&plan, input->dtype, &args);
  const int64_t blocks =
      blocks_for_teams(output->count / (args.has_kept_quads ? QUAD : 1), args.team);
  const int64_t enough_blocks =
      (int64_t)self->reduce.cuda->multiprocessor_count * BLOCKS_PER_MULTIPROCESSOR;
  const int64_t parts =
      min_int(enough_blocks / blocks, (loads >> args.team.size_log2) / LEAST_LOADS_PER_PART);
  if (parts <= 1) return launch_blocks(self->reduce, call, blocks, 1, &args);
  args.parts = (uint32_t)parts;
  return launch_in_parts(self, call, blocks, &args);
}

static od_status create_reduction(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  reducer kernel;
  OD_TRY(reducer_load(node, node->op, &kernel));
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

static od_status compute_reduction(void *kernel, od_compute *call) {
  od_axis_set axes;
  OD_TRY(require_indexable(call));
  OD_TRY(od_reduction_axes(call->inputs[1], call->inputs[0]->rank, &axes));
  return reducer_launch(kernel, call, axes, NULL, call->outputs[0]);
}

#define REDUCTION(op, constraints, ...) \
  CUDA_KERNEL(#op, constraints, create_reduction, compute_reduction, __VA_ARGS__)
GPU_REDUCTION_OPS(REDUCTION, "");

typedef struct scan_kernel {
  gpu_function function;
  gpu_scan_plan order;
} scan_kernel;

static od_status create_scan(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  scan_kernel kernel = {.order = gpu_scan_read(node)};
  OD_TRY(
      function_load(node, FATBIN(reductions), node->op, node->input_dtypes[0], &kernel.function));
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

static od_status compute_scan(void *kernel, od_compute *call) {
  const scan_kernel *self = kernel;
  OD_TRY(require_indexable(call));
  scan_args args = {.input = address_of(self->function, call->inputs[0]),
                    .output = address_of(self->function, call->outputs[0]),
                    .plan = self->order};
  OD_TRY(gpu_plan_scan(call, &args.plan));
  args.team = args.plan.inner == 1 ? team_for(args.plan.length)
                                   : teams_abreast(args.plan.inner, args.plan.length);
  return launch_blocks(self->function, call, blocks_for_teams(args.plan.lines, args.team), 1,
                       &args);
}

#define SCAN(op, constraints, ...) \
  CUDA_KERNEL(#op, constraints, create_scan, compute_scan, __VA_ARGS__)
GPU_SCAN_OPS(SCAN);
