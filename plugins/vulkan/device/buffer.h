// A buffer with an allocation of its own. The handle of a span points to one.
#ifndef PLUGINS_VULKAN_DEVICE_BUFFER_H_
#define PLUGINS_VULKAN_DEVICE_BUFFER_H_

#include "plugins/vulkan/device/device.h"

typedef enum buffer_place { IN_DEVICE_MEMORY, IN_STAGING_MEMORY } buffer_place;

typedef struct vulkan_buffer {
  VkBuffer handle;
  uint64_t bytes;
  VkDeviceMemory memory;  // Null for an imported buffer.
  char *mapped;           // Staging memory only.
  bool needs_flushes;
} vulkan_buffer;

static inline VkBuffer buffer_of(od_span span) { return ((vulkan_buffer *)span.handle)->handle; }

static inline bool spans_overlap(od_span a, od_span b) {
  return a.offset < b.offset + b.length && b.offset < a.offset + a.length &&
         buffer_of(a) == buffer_of(b);
}

// Rounds the size up to LARGEST_ALIGNMENT.
od_status buffer_create(vulkan_device *device, uint64_t bytes, buffer_place place,
                        vulkan_buffer **out_buffer);
// Accepts null.
void buffer_destroy(vulkan_device *device, vulkan_buffer *self);

// For the first `bytes` of staging memory: a flush makes the host's writes visible to the device,
// and an invalidation makes the device's writes visible to the host.
VkResult buffer_flush(vulkan_device *device, const vulkan_buffer *self, uint64_t bytes);
VkResult buffer_invalidate(vulkan_device *device, const vulkan_buffer *self, uint64_t bytes);

#endif  // PLUGINS_VULKAN_DEVICE_BUFFER_H_
