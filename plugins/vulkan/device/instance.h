// The Vulkan loader, opened at run time, and the instance made from it.
#ifndef PLUGINS_VULKAN_DEVICE_INSTANCE_H_
#define PLUGINS_VULKAN_DEVICE_INSTANCE_H_

#define VK_NO_PROTOTYPES
#include <pthread.h>
#include <vulkan/vulkan_core.h>

#include "opdock/types.h"

// clang-format off
#define INSTANCE_FUNCTIONS(X)                                                                    \
  X(CreateDevice) X(DestroyInstance) X(EnumerateDeviceExtensionProperties)                       \
  X(EnumeratePhysicalDevices) X(GetDeviceProcAddr) X(GetPhysicalDeviceFeatures)                  \
  X(GetPhysicalDeviceMemoryProperties) X(GetPhysicalDeviceProperties)                            \
  X(GetPhysicalDeviceProperties2) X(GetPhysicalDeviceQueueFamilyProperties)                      \
  X(GetPhysicalDeviceFeatures2)
// clang-format on

#define DECLARE_FUNCTION(name) PFN_vk##name name;

typedef struct vulkan_instance {
  VkInstance handle;
  PFN_vkGetInstanceProcAddr GetInstanceProcAddr;
  INSTANCE_FUNCTIONS(DECLARE_FUNCTION)
  uint32_t layer_version;  // Of the Vulkan that the validation layer knows. Zero without the layer.
  pthread_mutex_t complaint_lock;
  od_status validation_error;  // The validation layer's first message that nobody has taken yet.
} vulkan_instance;

// The process's instance with or without validation. It is never destroyed, because that unloads
// the drivers, and not all of them clean up after themselves. Any failure is UNAVAILABLE.
od_status instance_get(bool validates, vulkan_instance **out_instance);

// UNAVAILABLE in the child of a process that had asked for an instance: a driver's threads stay in
// the parent, and work that is given to them never ends.
od_status instance_require_own_process(void);

// What the validation layer has said since the last call, as an error.
od_status instance_take_complaint(vulkan_instance *self);

// Turns a result into a status. `action` completes "cannot ...".
od_status vulkan_check(VkResult result, const char *action);

#endif  // PLUGINS_VULKAN_DEVICE_INSTANCE_H_
