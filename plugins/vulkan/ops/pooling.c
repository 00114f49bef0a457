// Kernels that summarise each window of an image.
#include "plugins/vulkan/ops/elementwise.h"
#include "plugins/vulkan/ops/window.h"

// Runs of channels are windows in a one-channel image whose two axes are the pixels and the
// channels, in the order that they have in memory.
static od_window across_channels(const od_window *window) {
  const int64_t pixels = window->axes[0].input * window->axes[1].input;
  const int64_t run = window->channel_window;
  const int channel_axis = window->channels_first ? 0 : 1;
  od_window flat = {.input_channels = 1, .output_channels = 1};
  flat.axes[1 - channel_axis] =
      (od_window_axis){.input = pixels, .output = pixels, .size = 1, .stride = 1};
  flat.axes[channel_axis] = (od_window_axis){.input = window->input_channels,
                                             .output = window->output_channels,
                                             .size = run,
                                             .stride = run};
  return flat;
}

static od_status compute_pool(void *state, od_compute *call) {
  vulkan_kernel *kernel = state;
  const od_tensor *images = call->inputs[0];
  od_window window = kernel->window;
  OD_TRY(od_window_fit_pool(&window, od_tensor_shape(images)));
  if (window.channel_window > 1) window = across_channels(&window);
  struct {
    window_constants window;
    uint32_t count, tap_begin, tap_end;
  } constants = {.count = (uint32_t)call->outputs[0]->count};
  OD_TRY(window_pack(&window, false, &constants.window));
  const int64_t most_taps = min_int(window.axes[0].size, window.axes[0].input) *
                            min_int(window.axes[1].size, window.axes[1].input);
  const int64_t terms = call->outputs[0]->count * min_int(most_taps, TERMS_PER_PASS);
  od_tensor *wide = NULL;
  if (most_taps > TERMS_PER_PASS) OD_TRY(widen_result(call, call->outputs[0], &wide));
  const launch work = {.shader = SHADER_POOL,
                       .operation = kernel->operation,
                       .input_dtype = images->dtype,
                       .variant = window.channels_first ? CHANNELS_FIRST : 0,
                       .result = wide ? wide : call->outputs[0],
                       .operands = {images},
                       PUSH(constants),
                       .cost = (uint64_t)terms * PLAIN_TERM_COST};
  od_status status;
  do {
    constants.tap_begin = constants.tap_end;
    constants.tap_end += TERMS_PER_PASS;
    status = launch_for_each_element(kernel, call, &work);
  } while (!status && constants.tap_end < most_taps);
  return narrow_result(kernel, call, wide, call->outputs[0], status);
}

enum { OPERATION_AvgPool = REDUCE_MEAN, OPERATION_MaxPool = REDUCE_MAX };

#define POOL(op, constraints, ...) \
  VULKAN_KERNEL(#op, constraints, OPERATION_##op, read_window, .compute = compute_pool, __VA_ARGS__)
GPU_POOL_OPS(POOL);
