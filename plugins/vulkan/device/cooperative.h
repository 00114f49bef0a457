// VK_KHR_cooperative_matrix, which older headers lack.
#ifndef PLUGINS_VULKAN_DEVICE_COOPERATIVE_H_
#define PLUGINS_VULKAN_DEVICE_COOPERATIVE_H_

#include "plugins/vulkan/device/device.h"

#define COOPERATIVE_EXTENSION "VK_KHR_cooperative_matrix"

// As VkPhysicalDeviceCooperativeMatrixFeaturesKHR.
typedef struct cooperative_matrix_features {
  VkStructureType type;
  void *next;
  VkBool32 has_matrices;
  VkBool32 has_robust_access;
} cooperative_matrix_features;

// What a logical device needs for them, beyond the features of Vulkan 1.2.
typedef struct cooperative_features {
  cooperative_matrix_features matrices;
  VkPhysicalDeviceSubgroupSizeControlFeaturesEXT subgroups;
} cooperative_features;

// Puts the features in the chain of `v12`, and sets each one that is needed to `value`.
void cooperative_chain_features(VkPhysicalDeviceVulkan12Features *v12, VkBool32 value,
                                cooperative_features *out);

// For a device that has the two extensions. If it has all that OD_VULKAN_COOPERATIVE_MATRIX
// promises, this sets `matrix_size` in its table and returns true.
bool cooperative_find_shape(vulkan_device *device);

#endif  // PLUGINS_VULKAN_DEVICE_COOPERATIVE_H_
