// Hands a window to a shader.
#ifndef PLUGINS_VULKAN_OPS_WINDOW_H_
#define PLUGINS_VULKAN_OPS_WINDOW_H_

#include "plugins/vulkan/ops/launch.h"

// Mirrors kernels/window.glsl.
typedef struct window_constants {
  uint32_t source_size[2], target_size[2], size[2], stride[2], dilation[2], padding[2];
  uint32_t source_channels, target_channels;
} window_constants;

// The `read_attrs` of convolutions and pooling.
od_status read_window(od_node *node, vulkan_kernel *kernel);

// `backwards` makes the window's output the source. Refuses positions that 31 bits cannot hold.
od_status window_pack(const od_window *window, bool backwards, window_constants *out);

#endif  // PLUGINS_VULKAN_OPS_WINDOW_H_
