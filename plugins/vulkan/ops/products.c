// Matrix products, Einsum and convolutions: which shader each shape gets, and its passes.
#include "opdock/sdk/elements.h"
#include "plugins/vulkan/ops/elementwise.h"
#include "plugins/vulkan/ops/movement.h"
#include "plugins/vulkan/ops/nest.h"
#include "plugins/vulkan/ops/window.h"

enum {
  // Tiles pay only where they are not almost empty.
  LEAST_TILE_USE = PRODUCT_TILE * PRODUCT_TILE / 16,
  MOST_ROWS_ALONE = 4,  // Each reads the right matrix again.
  LEAST_SHARED_DEPTH = 64,
  QUAD_TERM_COST = 8  // As TILED_TERM_COST, for the shaders that have no tiles but take quads.
};

typedef struct product_constants {
  PRODUCT_FIELDS(uint32_t);
} product_constants;

// A launch, and what each of its passes needs.
typedef struct product_job {
  launch work;
  product_constants *sizes;  // Within the launch's constants.
  int64_t group_count;
  uint64_t term_cost;  // For a whole group.
} product_job;

static void add_epilogue(const gpu_epilogue *epilogue, const od_compute *call, product_job *job) {
  const od_tensor *bias = gpu_epilogue_bias(epilogue, call);
  job->work.operands[2] = bias ? bias : epilogue->terms;
  job->work.operands[3] = gpu_epilogue_residual(epilogue, call);
  job->sizes->flags = (bias ? WITH_BIAS : 0) | (epilogue->terms ? WITH_TERMS : 0) |
                      (job->work.operands[3] ? WITH_RESIDUAL : 0);
  job->sizes->channels = (uint32_t)epilogue->found.channels;
  job->sizes->lowest = epilogue->found.lowest;
  job->sizes->highest = epilogue->found.highest;
}

// Shares a tile among a group's subgroups, in parts that are nearly square. False if the device's
// matrices do not fit.
static bool arrange_matrices(const od_vulkan *vulkan, uint32_t *out_constants) {
  if (!(vulkan->features & OD_VULKAN_COOPERATIVE_MATRIX) || GROUP_SIZE % vulkan->subgroup_size)
    return false;
  const uint32_t *size = vulkan->matrix_size;
  for (int i = 0; i < 3; i++) {
    if (PRODUCT_TILE_DEPTH % size[i] || size[i] < 8) return false;  // A load needs 16 bytes.
  }
  uint32_t down = PRODUCT_TILE / size[0], across = PRODUCT_TILE / size[1];
  for (uint32_t parts = GROUP_SIZE / vulkan->subgroup_size; parts > 1; parts /= 2)
    *(down >= across ? &down : &across) /= 2;
  memcpy(out_constants, (uint32_t[MATRIX_CONSTANTS]){size[0], size[1], size[2], down, across},
         sizeof(uint32_t[MATRIX_CONSTANTS]));
  return down && across;
}

// For matmul.comp and convolution.comp.
static void choose_tiles(const od_vulkan *vulkan, shader_id cooperative, product_job *job) {
  const product_constants *sizes = job->sizes;
  launch *work = &job->work;
  const int64_t batches = sizes->batches;
  if (work->input_dtype == OD_INT64 ||
      min_int(sizes->rows, PRODUCT_TILE) * min_int(sizes->columns, PRODUCT_TILE) < LEAST_TILE_USE) {
    work->variant = (work->variant & ~(uint32_t)QUADS) | UNTILED;
    job->group_count = divide_up(batches * sizes->rows * sizes->columns, GROUP_SIZE);
    job->term_cost = (uint64_t)GROUP_SIZE * PLAIN_TERM_COST;
    return;
  }
  job->group_count =
      batches * divide_up(sizes->rows, PRODUCT_TILE) * divide_up(sizes->columns, PRODUCT_TILE);
  job->term_cost = (uint64_t)PRODUCT_TILE * PRODUCT_TILE * TILED_TERM_COST;
  // A cooperative matrix cannot leave out the terms that a transposed convolution lacks.
  if (work->input_dtype == OD_FLOAT16 && !(work->variant & BACKWARDS) &&
      shader_exists(cooperative) && arrange_matrices(vulkan, work->matrices)) {
    work->shader = cooperative;
  }
}

static od_status launch_passes(vulkan_kernel *kernel, od_compute *call, product_job *job) {
  product_constants *sizes = job->sizes;
  add_epilogue(&kernel->epilogue, call, job);
  sizes->depth_end = 0;
  do {
    sizes->depth_begin = sizes->depth_end;
    sizes->depth_end =
        (uint32_t)min_int((int64_t)sizes->depth_begin + TERMS_PER_PASS, sizes->depth);
    job->work.cost =
        (uint64_t)job->group_count * job->term_cost * (sizes->depth_end - sizes->depth_begin);
    OD_TRY(launch_groups(kernel, call, &job->work, job->group_count));
  } while (sizes->depth_end < sizes->depth);
  return OD_OK;
}

static uint32_t matmul_variant(const gpu_product *product) {
  const od_matmul *plan = &product->plan;
  // One row is its own transpose.
  const bool turns_left = product->attrs.transpose_a && plan->rows > 1;
  const bool turns_right = product->attrs.transpose_b;
  const int64_t runs =
      (turns_left ? plan->rows : plan->depth) | (turns_right ? plan->depth : 0) | plan->columns;
  return (turns_left ? TRANSPOSED_LEFT : 0) | (turns_right ? TRANSPOSED_RIGHT : 0) |
         (runs % 4 ? 0 : QUADS);
}

static od_status multiply_into(vulkan_kernel *kernel, od_compute *call, const gpu_product *product,
                               const od_tensor *result) {
  const od_matmul *plan = &product->plan;
  nest_walk walk;
  nest_begin(&walk, &plan->batch, BATCH_AXES, 0, 0);
  struct {
    product_constants sizes;
    nest_axis batch_axes[BATCH_AXES];
    uint32_t firsts[2];
  } constants = {.sizes = {.batches = walk.constants.count,
                           .rows = (uint32_t)plan->rows,
                           .columns = (uint32_t)plan->columns,
                           .depth = (uint32_t)plan->depth}};
  memcpy(constants.batch_axes, walk.constants.axes, sizeof constants.batch_axes);
  product_job job = {.work = {.shader = SHADER_MATMUL,
                              .input_dtype = product->a->dtype,
                              .variant = matmul_variant(product),
                              .result = result,
                              .operands = {product->a, product->b},
                              PUSH(constants)},
                     .sizes = &constants.sizes};
  if (od_dtype_is_floating(result->dtype) && plan->rows <= MOST_ROWS_ALONE &&
      plan->depth >= LEAST_SHARED_DEPTH && !(job.work.variant & TRANSPOSED_LEFT)) {
    job.work.shader = SHADER_ROW_PRODUCT;
    job.group_count = walk.inner_count * plan->rows * divide_up(plan->columns, ROW_PRODUCT_COLUMNS);
    job.term_cost = (uint64_t)ROW_PRODUCT_COLUMNS * QUAD_TERM_COST;
  } else {
    choose_tiles(kernel->vulkan, SHADER_COOPERATIVE_MATMUL, &job);
  }
  while (nest_next(&walk)) {
    memcpy(constants.firsts, walk.constants.firsts, sizeof constants.firsts);
    constants.sizes.first_result =
        (uint32_t)(walk.constants.first_position * plan->rows * plan->columns);
    OD_TRY(launch_passes(kernel, call, &job));
  }
  return OD_OK;
}

static od_status run_matmul(void *state, od_compute *call, const gpu_product *product) {
  vulkan_kernel *kernel = state;
  OD_TRY(gpu_epilogue_check(&kernel->epilogue, call, od_matmul_count(&product->plan)));
  od_tensor *wide = NULL;
  if (product->plan.depth > TERMS_PER_PASS) OD_TRY(widen_result(call, product->output, &wide));
  od_status status = multiply_into(kernel, call, product, wide ? wide : product->output);
  return narrow_result(kernel, call, wide, product->output, status);
}

static od_status fuse(void *user_data, od_fusion *fusion, od_compute_fn compute) {
  return gpu_fuse_product(user_data, fusion, &(gpu_product_entry){kernel_create, compute, 0});
}

static od_status read_matmul(od_node *node, vulkan_kernel *kernel) {
  kernel->matmul = od_matmul_read_attrs(node);
  return OD_OK;
}

static od_status compute_matmul(void *state, od_compute *call) {
  vulkan_kernel *kernel = state;
  gpu_product product;
  OD_TRY(gpu_plan_matmul(kernel->matmul, call, &product));
  return run_matmul(kernel, call, &product);
}

static od_status fuse_matmul(void *user_data, od_fusion *fusion) {
  return fuse(user_data, fusion, compute_matmul);
}

#define MATMUL(op, constraints, ...)                                                              \
  VULKAN_KERNEL(#op, constraints, 0, read_matmul, .compute = compute_matmul, .fuse = fuse_matmul, \
                __VA_ARGS__)
GPU_MATMUL_OPS(MATMUL);

static od_status read_einsum(od_node *node, vulkan_kernel *kernel) {
  return gpu_einsum_read(node, &kernel->einsum);
}

static od_status compute_einsum(void *state, od_compute *call) {
  vulkan_kernel *kernel = state;
  const gpu_einsum_backend backend = {run_copy, run_matmul, kernel, &kernel->epilogue};
  return gpu_einsum_run(&kernel->einsum, call, &backend);
}

static od_status fuse_einsum(void *user_data, od_fusion *fusion) {
  return fuse(user_data, fusion, compute_einsum);
}

#define EINSUM(op, constraints, ...)                                                              \
  VULKAN_KERNEL(#op, constraints, 0, read_einsum, .compute = compute_einsum, .fuse = fuse_einsum, \
                __VA_ARGS__)
GPU_EINSUM_OPS(EINSUM);

static void choose_convolution(const od_vulkan *vulkan, const od_window *window, product_job *job) {
  const product_constants *sizes = job->sizes;
  launch *work = &job->work;
  const bool is_depthwise = sizes->group_channels == 1 && sizes->batches > 1 &&
                            work->variant == 0 && od_dtype_is_floating(work->input_dtype) &&
                            sizes->depth <= TERMS_PER_PASS;
  if (!is_depthwise) {
    if (!window->channels_first && (sizes->group_channels | sizes->columns) % 4 == 0)
      work->variant |= QUADS;
    choose_tiles(vulkan, SHADER_COOPERATIVE_CONVOLUTION, job);
    return;
  }
  const int64_t unit = sizes->columns == 1 && sizes->batches % 4 == 0 ? 4 : 1;
  const int64_t width = window->axes[1].output;
  const int64_t runs = sizes->rows / width * divide_up(width, DEPTHWISE_PIXELS);
  work->shader = SHADER_DEPTHWISE;
  work->variant = unit == 4 ? QUADS : 0;
  job->group_count = divide_up(runs * (window->output_channels / unit), GROUP_SIZE);
  job->term_cost = (uint64_t)GROUP_SIZE * DEPTHWISE_PIXELS * 4 * QUAD_TERM_COST;
}

static od_status run_convolution(vulkan_kernel *kernel, od_compute *call, const od_window *window,
                                 const od_tensor *source, bool backwards) {
  const od_tensor *filter = call->inputs[1], *target = call->outputs[0];
  if (source->count == 0 || filter->count == 0) return gpu_zero_product(&kernel->epilogue, call);
  struct {
    product_constants sizes;
    window_constants window;
  } constants;
  OD_TRY(window_pack(window, backwards, &constants.window));
  if (gpu_window_is_pointwise(window)) {
    gpu_product product;
    gpu_plan_pointwise(call, source, backwards, &product);
    return run_matmul(kernel, call, &product);
  }
  const int64_t channels = constants.window.target_channels;
  constants.sizes = (product_constants){
      .batches = (uint32_t)window->groups,
      .rows = (uint32_t)(target->count / channels),
      .columns = (uint32_t)(channels / window->groups),
      .depth = (uint32_t)(filter->count / channels),
      .group_channels = (uint32_t)(constants.window.source_channels / window->groups)};
  od_tensor *wide = NULL;
  if (constants.sizes.depth > TERMS_PER_PASS) OD_TRY(widen_result(call, target, &wide));
  product_job job = {.work = {.shader = SHADER_CONVOLUTION,
                              .input_dtype = source->dtype,
                              .variant = (window->channels_first ? CHANNELS_FIRST : 0) |
                                         (backwards ? BACKWARDS : 0),
                              .result = wide ? wide : target,
                              .operands = {source, filter},
                              PUSH(constants)},
                     .sizes = &constants.sizes};
  choose_convolution(kernel->vulkan, window, &job);
  return narrow_result(kernel, call, wide, target, launch_passes(kernel, call, &job));
}

static od_status compute_convolution(void *state, od_compute *call) {
  vulkan_kernel *kernel = state;
  od_window window = kernel->window;
  OD_TRY(gpu_fit_convolution(&kernel->epilogue, call, &window));
  return run_convolution(kernel, call, &window, call->inputs[0], false);
}

static od_status compute_backprop_input(void *state, od_compute *call) {
  vulkan_kernel *kernel = state;
  od_window window = kernel->window;
  OD_TRY(od_window_fit_conv(&window, od_tensor_shape(call->outputs[0]),
                            od_tensor_shape(call->inputs[1])));
  return run_convolution(kernel, call, &window, call->inputs[2], true);
}

static od_status fuse_convolution(void *user_data, od_fusion *fusion) {
  return fuse(user_data, fusion, compute_convolution);
}

#define CONV(op, constraints, ...)                                                \
  VULKAN_KERNEL(#op, constraints, 0, read_window, .compute = compute_convolution, \
                .fuse = fuse_convolution, __VA_ARGS__)
#define CONV_TRANSPOSE(op, constraints, ...) \
  VULKAN_KERNEL(#op, constraints, 0, read_window, .compute = compute_backprop_input, __VA_ARGS__)

GPU_CONV_OPS(CONV);
GPU_DEPTHWISE_OPS(CONV);
GPU_CONV_TRANSPOSE_OPS(CONV_TRANSPOSE);
