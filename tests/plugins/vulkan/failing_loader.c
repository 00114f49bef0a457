// Stands in for libvulkan.so.1. It forwards to the real loader, but a test can count waits, and
// make calls fail.
#define VK_NO_PROTOTYPES
#include <string.h>
#include <vulkan/vulkan_core.h>

#include "opdock/status.h"

// The test sets these.
OD_EXPORT PFN_vkGetInstanceProcAddr real_loader;
OD_EXPORT VkResult submit_failure, wait_failure, allocation_failure;
OD_EXPORT VkDeviceSize
    first_heap_bytes;  // If not zero, the device has this heap before a large one.

// For the test to read.
OD_EXPORT int wait_count;

static PFN_vkGetPhysicalDeviceMemoryProperties real_memory_properties;
static PFN_vkGetDeviceProcAddr real_device_loader;

#define REAL(device, name) ((PFN_##name)real_device_loader(device, #name))

static PFN_vkQueueSubmit real_submit;

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo *infos, VkFence fence) {
  return submit_failure ? submit_failure : real_submit(queue, count, infos, fence);
}

// A device that is lost has stopped working, so this still waits.
static VkResult wait(VkDevice device, const VkSemaphoreWaitInfo *info, uint64_t timeout) {
  wait_count++;
  const VkResult result = REAL(device, vkWaitSemaphores)(device, info, timeout);
  return wait_failure ? wait_failure : result;
}

static VkResult allocate(VkDevice device, const VkMemoryAllocateInfo *info,
                         const VkAllocationCallbacks *callbacks, VkDeviceMemory *out_memory) {
  if (allocation_failure) return allocation_failure;
  return REAL(device, vkAllocateMemory)(device, info, callbacks, out_memory);
}

static void describe_memory(VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties *out) {
  real_memory_properties(physical, out);
  if (!first_heap_bytes) return;
  out->memoryHeaps[out->memoryHeapCount++] = out->memoryHeaps[0];
  out->memoryHeaps[0].size = first_heap_bytes;
}

static PFN_vkVoidFunction find_device_function(VkDevice device, const char *name) {
  real_submit = REAL(device, vkQueueSubmit);
  if (strcmp(name, "vkQueueSubmit") == 0) return (PFN_vkVoidFunction)submit;
  if (strcmp(name, "vkWaitSemaphores") == 0) return (PFN_vkVoidFunction)wait;
  if (strcmp(name, "vkAllocateMemory") == 0) return (PFN_vkVoidFunction)allocate;
  return real_device_loader(device, name);
}

OD_EXPORT PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name);

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name) {
  const PFN_vkVoidFunction function = real_loader(instance, name);
  if (strcmp(name, "vkGetPhysicalDeviceMemoryProperties") == 0) {
    real_memory_properties = (PFN_vkGetPhysicalDeviceMemoryProperties)function;
    return (PFN_vkVoidFunction)describe_memory;
  }
  if (strcmp(name, "vkGetDeviceProcAddr") != 0) return function;
  real_device_loader = (PFN_vkGetDeviceProcAddr)function;
  return (PFN_vkVoidFunction)find_device_function;
}
