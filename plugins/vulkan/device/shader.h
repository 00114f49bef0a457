// A device's cache of shaders, and of the pipelines specialised from each. Thread-safe.
#ifndef PLUGINS_VULKAN_DEVICE_SHADER_H_
#define PLUGINS_VULKAN_DEVICE_SHADER_H_

#include "plugins/vulkan/device/device.h"

struct od_vulkan_shader {
  od_vulkan_shader *next;
  struct shader_pipeline *pipelines;
  VkShaderModule module;
  VkDescriptorSetLayout set_layout;
  VkPipelineLayout layout;
  uint32_t binding_count;
  bool reads_group_counts;  // A part of a dispatch would give it the wrong ones.
  bool needs_full_subgroups;
  // Shaders are told apart by their code, since an address can be reused by a later plugin.
  uint64_t code_bytes;
  uint32_t code[];
};

od_status shader_load(vulkan_device *device, const uint32_t *code, uint64_t code_bytes,
                      uint32_t binding_count, od_vulkan_shader **out_shader);

// The pipeline for a dispatch's shader and constants. Adds one to `*compiled` if it is new.
od_status shader_find_pipeline(vulkan_device *device, const od_vulkan_dispatch *dispatch,
                               uint64_t *compiled, VkPipeline *out_pipeline);

void shader_destroy_all(vulkan_device *device);

#endif  // PLUGINS_VULKAN_DEVICE_SHADER_H_
