// Convolutions, pooling and resizing.
#include "opdock/sdk/resize.h"
#include "opdock/sdk/window.h"
#include "plugins/cuda/ops/matmul.h"

DECLARE_FATBIN(images);

static images describe_images(gpu_function function, const od_tensor *tensor, bool channels_first) {
  const int64_t *spatial = tensor->dims + (channels_first ? 2 : 1);
  return (images){.data = address_of(function, tensor),
                  .count = (uint32_t)tensor->count,
                  .channels_first = channels_first,
                  .height = divisor_of(spatial[0]),
                  .width = divisor_of(spatial[1]),
                  .channels = divisor_of(tensor->dims[channels_first ? 1 : 3])};
}

// ---- Windows.

typedef struct window_kernel {
  multiplier products;  // Not for pooling.
  gpu_function function;
  od_window window;
} window_kernel;

static od_status create_window(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  const od_dtype dtype = node->output_dtypes[0];
  window_kernel kernel = {0};
  OD_TRY(gpu_window_read(node, &kernel.window));
  const bool is_product =
      strcmp(node->op, "Conv2D") == 0 || strcmp(node->op, "Conv2DBackpropInput") == 0;
  OD_TRY(is_product ? function_load(node, FATBIN(products), node->op, dtype, &kernel.function)
                    : function_load(node, FATBIN(images), node->op, dtype, &kernel.function));
  const od_shape filter = od_node_input_shape(node, node->input_count - 1);
  const bool may_be_pointwise = od_shape_dim(filter, 0) <= 1 && od_shape_dim(filter, 1) <= 1;
  if (node->input_count > 1) {
    OD_TRY(multiplier_load(node, strcmp(node->op, "Conv2D") == 0 && may_be_pointwise,
                           &kernel.products));
  }
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

static window_axis describe_axis(const od_window_axis *axis) {
  return (window_axis){divisor_of(axis->size), divisor_of(axis->stride), (int32_t)axis->dilation,
                       (int32_t)axis->pad_before};
}

// Fills in all but `shape` and `has_quads`.
static od_status describe_window(const window_kernel *self, const od_window *window,
                                 od_compute *call, const od_tensor *source, int64_t channel_group,
                                 window_args *out) {
  OD_TRY(gpu_window_require_indexable(window));
  *out = (window_args){
      .source = describe_images(self->function, source, window->channels_first),
      .target = describe_images(self->function, call->outputs[0], window->channels_first),
      .filter = call->input_count > 1 ? address_of(self->function, call->inputs[1]) : NULL,
      .down = describe_axis(&window->axes[0]),
      .across = describe_axis(&window->axes[1]),
      .channel_group = divisor_of(channel_group),
      .epilogue = describe_epilogue(&self->products, call)};
  return OD_OK;
}

// For Conv2D the source is the input, and for its transpose the gradient.
static od_status convolve(const window_kernel *self, const od_window *window, od_compute *call,
                          const od_tensor *source) {
  od_tensor *target = call->outputs[0];
  if (source->count == 0) return gpu_zero_product(&self->products.epilogue, call);
  const int channel_axis = window->channels_first ? 1 : 3;
  const int64_t source_group = source->dims[channel_axis] / window->groups;
  const int64_t target_channels = target->dims[channel_axis];
  window_args args;
  OD_TRY(describe_window(self, window, call, source, source_group, &args));
  args.shape.rows = (uint32_t)(target->count / target_channels);
  args.shape.columns = (uint32_t)(target_channels / window->groups);
  args.shape.depth = (uint32_t)(window->axes[0].size * window->axes[1].size * source_group);
  return launch_tiles(&self->products, self->function, call, window->groups, target, &args.shape,
                      &args);
}

static od_status compute_conv(void *kernel, od_compute *call) {
  const window_kernel *self = kernel;
  const od_tensor *input = call->inputs[0];
  od_window window = self->window;
  OD_TRY(require_indexable(call));
  OD_TRY(gpu_fit_convolution(&self->products.epilogue, call, &window));
  if (!gpu_window_is_pointwise(&window)) return convolve(self, &window, call, input);
  gpu_product product;
  gpu_plan_pointwise(call, input, false, &product);
  return multiplier_launch(kernel, call, &product);
}

static od_status fuse_conv(void *user_data, od_fusion *fusion) {
  static const gpu_product_entry entry = {create_window, compute_conv, CUDA_KERNEL_FLAGS};
  return gpu_fuse_product(user_data, fusion, &entry);
}

#define CONV(op, constraints, ...) \
  CUDA_KERNEL(#op, constraints, create_window, compute_conv, .fuse = fuse_conv, __VA_ARGS__)
GPU_CONV_OPS(CONV);

static od_status compute_conv_transpose(void *kernel, od_compute *call) {
  const window_kernel *self = kernel;
  od_window window = self->window;
  OD_TRY(require_indexable(call));
  OD_TRY(od_window_fit_conv(&window, od_tensor_shape(call->outputs[0]),
                            od_tensor_shape(call->inputs[1])));
  return convolve(self, &window, call, call->inputs[2]);
}

#define CONV_TRANSPOSE(op, constraints, ...) \
  CUDA_KERNEL(#op, constraints, create_window, compute_conv_transpose, __VA_ARGS__)
GPU_CONV_TRANSPOSE_OPS(CONV_TRANSPOSE);

// For the functions in which a thread makes one element, or a quad of channels.
static od_status slide(const window_kernel *self, const od_window *window, od_compute *call,
                       int64_t channel_group) {
  const od_tensor *output = call->outputs[0];
  window_args args;
  OD_TRY(describe_window(self, window, call, call->inputs[0], channel_group, &args));
  args.has_quads =
      !window->channels_first && channel_group == 1 && window->output_channels % QUAD == 0 &&
      starts_quad(args.source.data, output->dtype) &&
      starts_quad(args.target.data, output->dtype) && starts_quad(args.filter, output->dtype);
  return launch_threads(self->function, call, output->count / (args.has_quads ? QUAD : 1), &args);
}

static od_status compute_depthwise(void *kernel, od_compute *call) {
  const window_kernel *self = kernel;
  const od_tensor *filter = call->inputs[1];
  od_window window = self->window;
  OD_TRY(require_indexable(call));
  OD_TRY(gpu_fit_convolution(&self->products.epilogue, call, &window));
  return slide(self, &window, call, filter->dims[3]);
}

static od_status fuse_depthwise(void *user_data, od_fusion *fusion) {
  static const gpu_product_entry entry = {create_window, compute_depthwise, CUDA_KERNEL_FLAGS};
  return gpu_fuse_product(user_data, fusion, &entry);
}

#define DEPTHWISE(op, constraints, ...)                                                   \
  CUDA_KERNEL(#op, constraints, create_window, compute_depthwise, .fuse = fuse_depthwise, \
              __VA_ARGS__)
GPU_DEPTHWISE_OPS(DEPTHWISE);

static od_status compute_pool(void *kernel, od_compute *call) {
  const window_kernel *self = kernel;
  od_window window = self->window;
  OD_TRY(require_indexable(call));
  OD_TRY(od_window_fit_pool(&window, od_tensor_shape(call->inputs[0])));
  return slide(self, &window, call, window.channel_window);
}

#define POOL(op, constraints, ...) \
  CUDA_KERNEL(#op, constraints, create_window, compute_pool, __VA_ARGS__)
GPU_POOL_OPS(POOL);

// ---- Resizing.

typedef struct resize_kernel {
  gpu_function function;
  od_resize_mode mode;
} resize_kernel;

static od_status create_resize(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  resize_kernel kernel;
  OD_TRY(od_resize_mode_read(node, &kernel.mode));
  OD_TRY(function_load(node, FATBIN(images), node->op, node->input_dtypes[0], &kernel.function));
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

static od_status compute_resize(void *kernel, od_compute *call) {
  const resize_kernel *self = kernel;
  const od_tensor *input = call->inputs[0], *output = call->outputs[0];
  OD_TRY(require_indexable(call));
  const od_resize_axis rows = od_resize_axis_make(self->mode, input->dims[1], output->dims[1]);
  const od_resize_axis columns = od_resize_axis_make(self->mode, input->dims[2], output->dims[2]);
  resize_args args = {.source = describe_images(self->function, input, false),
                      .target = describe_images(self->function, output, false),
                      .row_scale = rows.scale,
                      .column_scale = columns.scale,
                      .offset = rows.offset,
                      .aligns_corners = self->mode == OD_RESIZE_ALIGN_CORNERS};
  return launch_threads(self->function, call, output->count, &args);
}

#define RESIZE(op, constraints, ...) \
  CUDA_KERNEL(#op, constraints, create_resize, compute_resize, __VA_ARGS__)
GPU_RESIZE_OPS(RESIZE);
