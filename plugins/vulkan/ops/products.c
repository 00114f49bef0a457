// Matrix products and convolutions, which share the tiled loop of kernels/product.glsl.
#include "plugins/vulkan/ops/nest.h"
#include "plugins/vulkan/ops/window.h"

// The start of both shaders' push constants.
typedef struct product_constants {
  uint32_t batches, rows, columns, depth, depth_begin, depth_end, first_result, channels;
} product_constants;

static void add_epilogue(const od_epilogue *epilogue, const od_compute *call, launch *work) {
  if (epilogue->bias_input) {
    work->variant |= THEN_BIAS;
    work->operands[2] = call->inputs[epilogue->bias_input];
  }
  if (epilogue->lowest == 0) work->variant |= THEN_RELU;
  if (epilogue->highest == 6) work->variant |= THEN_AT_MOST_SIX;
}

static od_status fuse(void *user_data, od_fusion *fusion, od_compute_fn compute) {
  return gpu_fuse_product(user_data, fusion, kernel_create, compute,
                          offsetof(vulkan_kernel, epilogue), 0);
}

// `sizes` lies within the launch's constants.
static od_status launch_product(vulkan_kernel *kernel, od_compute *call, launch work,
                                product_constants *sizes) {
  // Tiles pay only where they are not almost empty: not for depthwise convolutions, for example.
  const int64_t tile_use =
      min_int(sizes->rows, PRODUCT_TILE) * min_int(sizes->columns, PRODUCT_TILE);
  const bool is_tiled =
      work.input_dtype != OD_INT64 && tile_use >= PRODUCT_TILE * PRODUCT_TILE / 16;
  if (!is_tiled) work.variant |= UNTILED;
  sizes->channels = (uint32_t)kernel->epilogue.channels;
  if (sizes->channels) add_epilogue(&kernel->epilogue, call, &work);
  const int64_t batches = sizes->batches;
  const int64_t group_count =
      is_tiled
          ? batches * divide_up(sizes->rows, PRODUCT_TILE) * divide_up(sizes->columns, PRODUCT_TILE)
          : divide_up(batches * sizes->rows * sizes->columns, GROUP_SIZE);
  const uint64_t group_cost =
      is_tiled ? PRODUCT_TILE * PRODUCT_TILE * TILED_TERM_COST : GROUP_SIZE * PLAIN_TERM_COST;
  sizes->depth_end = 0;
  do {
    sizes->depth_begin = sizes->depth_end;
    sizes->depth_end =
        (uint32_t)min_int((int64_t)sizes->depth_begin + TERMS_PER_PASS, sizes->depth);
    work.cost = (uint64_t)group_count * group_cost * (sizes->depth_end - sizes->depth_begin);
    OD_TRY(launch_groups(kernel, call, &work, group_count));
  } while (sizes->depth_end < sizes->depth);
  return OD_OK;
}

static od_status run_matmul(vulkan_kernel *kernel, od_compute *call, const od_matmul *plan,
                            uint32_t variant, const od_tensor *left, const od_tensor *right) {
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
  const launch work = {.shader = SHADER_MATMUL,
                       .input_dtype = left->dtype,
                       .variant = variant,
                       .result = call->outputs[0],
                       .operands = {left, right},
                       PUSH(constants)};
  while (nest_next(&walk)) {
    memcpy(constants.firsts, walk.constants.firsts, sizeof constants.firsts);
    constants.sizes.first_result =
        (uint32_t)(walk.constants.first_position * plan->rows * plan->columns);
    OD_TRY(launch_product(kernel, call, work, &constants.sizes));
  }
  return OD_OK;
}

static od_status read_matmul(od_node *node, vulkan_kernel *kernel) {
  kernel->matmul = od_matmul_read_attrs(node);
  return OD_OK;
}

static od_status compute_matmul(void *state, od_compute *call) {
  vulkan_kernel *kernel = state;
  const od_tensor *left = call->inputs[0], *right = call->inputs[1];
  od_matmul plan;
  od_matmul_plan(kernel->matmul, od_tensor_shape(left), od_tensor_shape(right),
                 od_tensor_shape(call->outputs[0]), &plan);
  const uint32_t variant = (kernel->matmul.transpose_a ? TRANSPOSED_LEFT : 0) |
                           (kernel->matmul.transpose_b ? TRANSPOSED_RIGHT : 0);
  return run_matmul(kernel, call, &plan, variant, left, right);
}

static od_status fuse_matmul(void *user_data, od_fusion *fusion) {
  return fuse(user_data, fusion, compute_matmul);
}

#define MATMUL(op, constraints, ...)                                                              \
  VULKAN_KERNEL(#op, constraints, 0, read_matmul, .compute = compute_matmul, .fuse = fuse_matmul, \
                __VA_ARGS__)
GPU_MATMUL_OPS(MATMUL);

static od_status run_convolution(vulkan_kernel *kernel, od_compute *call, const od_tensor *source,
                                 const od_tensor *filter, bool backwards) {
  const od_tensor *target = call->outputs[0];
  if (source->count == 0 || filter->count == 0) return gpu_zero_product(&kernel->epilogue, call);
  od_window window = kernel->window;
  OD_TRY(od_window_fit_conv(&window, od_tensor_shape(backwards ? target : source),
                            od_tensor_shape(filter)));
  struct {
    product_constants sizes;
    window_constants window;
    uint32_t group_channels;
  } constants;
  OD_TRY(window_pack(&window, backwards, &constants.window));
  const int64_t target_channels = backwards ? window.input_channels : window.output_channels;
  od_matmul plan = {.rows = target->count / target_channels,
                    .columns = target_channels / window.groups,
                    .depth = filter->count / target_channels};
  if (gpu_window_is_pointwise(&window)) {
    od_loops_init(&plan.batch);
    return run_matmul(kernel, call, &plan, backwards ? TRANSPOSED_RIGHT : 0, source, filter);
  }
  constants.sizes = (product_constants){.batches = (uint32_t)window.groups,
                                        .rows = (uint32_t)plan.rows,
                                        .columns = (uint32_t)plan.columns,
                                        .depth = (uint32_t)plan.depth};
  constants.group_channels = (uint32_t)(constants.window.source_channels / window.groups);
  const launch work = {
      .shader = SHADER_CONVOLUTION,
      .input_dtype = source->dtype,
      .variant = (window.channels_first ? CHANNELS_FIRST : 0) | (backwards ? BACKWARDS : 0),
      .result = target,
      .operands = {source, filter},
      PUSH(constants)};
  return launch_product(kernel, call, work, &constants.sizes);
}

static od_status compute_convolution(void *kernel, od_compute *call) {
  return run_convolution(kernel, call, call->inputs[0], call->inputs[1], false);
}

static od_status compute_backprop_input(void *kernel, od_compute *call) {
  return run_convolution(kernel, call, call->inputs[2], call->inputs[1], true);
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
