#include "plugins/vulkan/ops/window.h"

od_status read_window(od_node *node, vulkan_kernel *kernel) {
  return gpu_window_read(node, &kernel->window);
}

od_status window_pack(const od_window *window, bool backwards, window_constants *out) {
  OD_TRY(gpu_window_require_indexable(window));
  for (int i = 0; i < 2; i++) {
    const od_window_axis *axis = &window->axes[i];
    out->source_size[i] = (uint32_t)(backwards ? axis->output : axis->input);
    out->target_size[i] = (uint32_t)(backwards ? axis->input : axis->output);
    out->size[i] = (uint32_t)axis->size;
    // A step that leaves the padded image is never taken, so its exact size does not matter.
    out->stride[i] = (uint32_t)min_int(axis->stride, INT32_MAX);
    out->dilation[i] = (uint32_t)min_int(axis->dilation, INT32_MAX);
    out->padding[i] = (uint32_t)axis->pad_before;
  }
  out->source_channels = (uint32_t)(backwards ? window->output_channels : window->input_channels);
  out->target_channels = (uint32_t)(backwards ? window->input_channels : window->output_channels);
  return OD_OK;
}
