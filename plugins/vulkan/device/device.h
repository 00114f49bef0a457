// One physical device: what it can do and, once it is open, its logical device and queue.
#ifndef PLUGINS_VULKAN_DEVICE_DEVICE_H_
#define PLUGINS_VULKAN_DEVICE_DEVICE_H_

#include <stdatomic.h>

#include "opdock/vulkan.h"
#include "plugins/vulkan/device/instance.h"
#include "plugins/vulkan/device/settings.h"

// clang-format off
#define DEVICE_FUNCTIONS(X)                                                                      \
  X(AllocateCommandBuffers) X(AllocateDescriptorSets) X(AllocateMemory) X(BeginCommandBuffer)    \
  X(BindBufferMemory) X(CmdBindDescriptorSets) X(CmdBindPipeline) X(CmdCopyBuffer)               \
  X(CmdDispatchBase) X(CmdFillBuffer) X(CmdPipelineBarrier) X(CmdPushConstants) X(CreateBuffer)  \
  X(CreateCommandPool) X(CreateComputePipelines) X(CreateDescriptorPool)                         \
  X(CreateDescriptorSetLayout) X(CreatePipelineLayout) X(CreateSemaphore) X(CreateShaderModule)  \
  X(DestroyBuffer) X(DestroyCommandPool) X(DestroyDescriptorPool) X(DestroyDescriptorSetLayout)  \
  X(DestroyDevice) X(DestroyPipeline) X(DestroyPipelineLayout) X(DestroySemaphore)               \
  X(DestroyShaderModule) X(EndCommandBuffer) X(FlushMappedMemoryRanges) X(FreeMemory)            \
  X(GetBufferMemoryRequirements) X(GetDeviceQueue) X(GetSemaphoreCounterValue)                   \
  X(InvalidateMappedMemoryRanges) X(MapMemory) X(QueueSubmit) X(QueueWaitIdle)                   \
  X(ResetCommandPool) X(ResetDescriptorPool) X(UpdateDescriptorSets) X(WaitSemaphores)
// clang-format on

// The largest alignment that Vulkan lets a device require of a binding's offset or a flushed range.
enum { LARGEST_ALIGNMENT = 256 };

typedef struct vulkan_device {
  od_vulkan extension;
  vulkan_instance *instance;
  VkPhysicalDevice physical;
  VkPhysicalDeviceProperties properties;
  VkPhysicalDeviceMemoryProperties memory;
  uint32_t queue_family;
  uint64_t memory_bytes;  // Of the largest device-local heap.
  uint64_t max_allocation_bytes;
  uint64_t max_allocations;
  uint64_t max_submit_cost;  // In the units of od_vulkan_dispatch.
  uint64_t binding_alignment;
  bool forces_flushes;

  VkDevice handle;  // Null until the device is open.
  DEVICE_FUNCTIONS(DECLARE_FUNCTION)
  atomic_uint_fast64_t allocation_count;

  // All streams share one queue. Each submit signals the next value of the timeline semaphore,
  // which therefore holds the value of the last submit that has finished.
  pthread_mutex_t queue_lock;
  VkQueue queue;
  VkSemaphore timeline;
  uint64_t last_submitted;

  pthread_mutex_t shader_lock;
  od_vulkan_shader *shaders;
} vulkan_device;

static inline uint64_t smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }

static inline uint64_t align_up(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) & ~(alignment - 1);
}

// Reads the limits, and leaves the functions of `extension` null. A device that lacks something
// essential is UNAVAILABLE.
od_status device_create(vulkan_instance *instance, VkPhysicalDevice physical,
                        const vulkan_settings *settings, vulkan_device **out_device);
od_status device_open(vulkan_device *self);
// Its streams, memory and shaders must be gone.
void device_destroy(vulkan_device *self);

VkResult device_submit(vulkan_device *self, VkCommandBuffer commands, uint64_t *out_timeline_value);
VkResult device_wait(vulkan_device *self, uint64_t timeline_value);
VkResult device_poll(vulkan_device *self, uint64_t timeline_value, uint8_t *out_finished);

#endif  // PLUGINS_VULKAN_DEVICE_DEVICE_H_
