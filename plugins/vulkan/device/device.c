#include "plugins/vulkan/device/device.h"

#include "plugins/vulkan/device/cooperative.h"

enum { MAX_QUEUE_FAMILIES = 32 };

// Prefers a family without graphics, whose work does not hold up the display.
static bool find_queue_family(vulkan_device *self) {
  VkQueueFamilyProperties families[MAX_QUEUE_FAMILIES];
  uint32_t count = MAX_QUEUE_FAMILIES;
  self->instance->GetPhysicalDeviceQueueFamilyProperties(self->physical, &count, families);
  bool found = false;
  for (uint32_t i = 0; i < count; i++) {
    if (!(families[i].queueFlags & VK_QUEUE_COMPUTE_BIT)) continue;
    found = true;
    self->queue_family = i;
    if (!(families[i].queueFlags & VK_QUEUE_GRAPHICS_BIT)) break;
  }
  return found;
}

static void read_memory(vulkan_device *self) {
  self->instance->GetPhysicalDeviceMemoryProperties(self->physical, &self->memory);
  for (uint32_t i = 0; i < self->memory.memoryHeapCount; i++) {
    const VkMemoryHeap heap = self->memory.memoryHeaps[i];
    if (heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT && heap.size > self->memory_bytes) {
      self->memory_bytes = heap.size;
    }
  }
}

// Watchdogs allow a submit two seconds or more. A slow GPU of each type needs a few tenths of one
// for this much; less would leave a fast one idle between the parts of a dispatch.
static uint64_t submit_cost_for(VkPhysicalDeviceType type) {
  return (uint64_t)1 << (type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? 37 : 34);
}

// Keeps those of `names` that the device has.
static od_status filter_extensions(const vulkan_device *self, const char **names, uint32_t *count) {
  const PFN_vkEnumerateDeviceExtensionProperties list =
      self->instance->EnumerateDeviceExtensionProperties;
  uint32_t offered_count = 0;
  OD_TRY(vulkan_check(list(self->physical, NULL, &offered_count, NULL), "count the extensions"));
  VkExtensionProperties *offered = calloc((size_t)offered_count + 1, sizeof *offered);
  if (!offered) return od_out_of_memory();
  const VkResult result = list(self->physical, NULL, &offered_count, offered);
  uint32_t kept = 0;
  for (uint32_t i = 0; i < *count; i++) {
    uint32_t j = 0;
    while (j < offered_count && strcmp(offered[j].extensionName, names[i]) != 0) j++;
    if (j < offered_count) names[kept++] = names[i];
  }
  *count = kept;
  free(offered);
  return vulkan_check(result, "list the extensions");
}

static bool has_cooperative_matrices(vulkan_device *self) {
  // A validation layer from before the extension would call its shaders invalid.
  const uint32_t layer = self->instance->layer_version;
  if (layer && layer < VK_MAKE_API_VERSION(0, 1, 3, 255)) return false;
  // In wider subgroups, lavapipe 26 crashes as it compiles any product of them.
  if (self->properties.vendorID == VK_VENDOR_ID_MESA && self->extension.subgroup_size > 8)
    return false;
  const char *names[] = {COOPERATIVE_EXTENSION, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME};
  uint32_t count = 2;
  od_status failure = filter_extensions(self, names, &count);
  od_status_free(failure);
  return !failure && count == 2 && cooperative_find_shape(self);
}

static void read_capabilities(vulkan_device *self, const vulkan_settings *settings) {
  VkPhysicalDeviceVulkan12Properties v12 = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceVulkan11Properties v11 = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES, .pNext = &v12};
  VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                     .pNext = &v11};
  VkPhysicalDeviceFeatures features;
  self->instance->GetPhysicalDeviceProperties2(self->physical, &all);
  self->instance->GetPhysicalDeviceFeatures(self->physical, &features);
  const bool has_subgroups = v11.subgroupSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT &&
                             v11.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT;
  od_vulkan *extension = &self->extension;
  extension->subgroup_size = v11.subgroupSize;
  extension->features =
      settings->feature_mask &
      ((v12.shaderSignedZeroInfNanPreserveFloat32 ? OD_VULKAN_FLOAT_CONTROLS : 0) |
       (has_subgroups ? OD_VULKAN_SUBGROUP_ARITHMETIC : 0) |
       (features.shaderInt64 ? OD_VULKAN_INT64 : 0) |
       (features.shaderFloat64 ? OD_VULKAN_FLOAT64 : 0) |
       (has_cooperative_matrices(self) ? OD_VULKAN_COOPERATIVE_MATRIX : 0));

  const VkPhysicalDeviceLimits *limits = &self->properties.limits;
  for (int axis = 0; axis < 3; axis++) {
    extension->max_group_counts[axis] =
        (uint32_t)smaller(limits->maxComputeWorkGroupCount[axis], settings->max_groups);
  }
  extension->max_binding_bytes =
      smaller(smaller(limits->maxStorageBufferRange, INT32_MAX), settings->max_binding_bytes) & ~3u;
  self->max_allocation_bytes =
      smaller(v11.maxMemoryAllocationSize, self->memory_bytes) & ~(uint64_t)(LARGEST_ALIGNMENT - 1);
  self->max_allocations = smaller(limits->maxMemoryAllocationCount, settings->max_allocations);
  self->max_submit_cost =
      smaller(submit_cost_for(self->properties.deviceType), settings->max_submit_cost);
  // The least common multiple of powers of two, of which one is a shader's word.
  self->binding_alignment =
      align_up(align_up(sizeof(uint32_t), limits->minStorageBufferOffsetAlignment),
               settings->binding_alignment);
  self->forces_flushes = settings->forces_flushes;
}

static const char *find_shortfall(vulkan_device *self) {
  if (self->properties.apiVersion < VK_API_VERSION_1_2) return "Vulkan 1.2";
  if (!find_queue_family(self)) return "a compute queue";
  if (self->properties.limits.maxPerStageDescriptorStorageBuffers < OD_VULKAN_MAX_BINDINGS) {
    return "enough storage buffer bindings";
  }
  return NULL;
}

od_status device_create(vulkan_instance *instance, VkPhysicalDevice physical,
                        const vulkan_settings *settings, vulkan_device **out_device) {
  vulkan_device *self = calloc(1, sizeof *self);
  if (!self) return od_out_of_memory();
  self->instance = instance;
  self->physical = physical;
  instance->GetPhysicalDeviceProperties(physical, &self->properties);
  const char *shortfall = find_shortfall(self);
  if (shortfall) {
    od_status status =
        od_errorf(OD_UNAVAILABLE, "%s lacks %s", self->properties.deviceName, shortfall);
    free(self);
    return status;
  }
  self->extension =
      (od_vulkan){.struct_size = sizeof(od_vulkan),
                  .instance = instance->handle,
                  .physical_device = physical,
                  .queue_family_index = self->queue_family,
                  .get_instance_proc_addr = (void (*)(void))instance->GetInstanceProcAddr};
  read_memory(self);
  read_capabilities(self, settings);
  pthread_mutex_init(&self->queue_lock, NULL);
  pthread_mutex_init(&self->shader_lock, NULL);
  *out_device = self;
  return OD_OK;
}

static od_status create_logical_device(const vulkan_device *self, VkDevice *out_handle) {
  const bool is_cooperative = self->extension.features & OD_VULKAN_COOPERATIVE_MATRIX;
  // A device that has the portability subset must have it enabled.
  const char *extensions[] = {VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME,
                              VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME,
                              "VK_KHR_portability_subset", COOPERATIVE_EXTENSION,
                              VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME};
  uint32_t extension_count = sizeof extensions / sizeof *extensions - (is_cooperative ? 0 : 2);
  OD_TRY(filter_extensions(self, extensions, &extension_count));
  const float priority = 0.5f;
  const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                         .queueFamilyIndex = self->queue_family,
                                         .queueCount = 1,
                                         .pQueuePriorities = &priority};
  VkPhysicalDeviceVulkan12Features v12 = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, .timelineSemaphore = VK_TRUE};
  cooperative_features cooperative;
  if (is_cooperative) cooperative_chain_features(&v12, VK_TRUE, &cooperative);
  const VkPhysicalDeviceFeatures features = {
      .shaderInt64 = (self->extension.features & OD_VULKAN_INT64) != 0,
      .shaderFloat64 = (self->extension.features & OD_VULKAN_FLOAT64) != 0};
  const VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                   .pNext = &v12,
                                   .queueCreateInfoCount = 1,
                                   .pQueueCreateInfos = &queue,
                                   .enabledExtensionCount = extension_count,
                                   .ppEnabledExtensionNames = extensions,
                                   .pEnabledFeatures = &features};
  return vulkan_check(self->instance->CreateDevice(self->physical, &info, NULL, out_handle),
                      "open the device");
}

od_status device_open(vulkan_device *self) {
  OD_TRY(instance_require_own_process());
  VkDevice handle = NULL;
  OD_TRY(create_logical_device(self, &handle));
#define LOAD_FUNCTION(name) \
  self->name = (PFN_vk##name)self->instance->GetDeviceProcAddr(handle, "vk" #name);
  DEVICE_FUNCTIONS(LOAD_FUNCTION)
  self->GetDeviceQueue(handle, self->queue_family, 0, &self->queue);
  const VkSemaphoreTypeCreateInfo type = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                          .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  const VkSemaphoreCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO,
                                      .pNext = &type};
  const VkResult result = self->CreateSemaphore(handle, &info, NULL, &self->timeline);
  if (result == VK_SUCCESS) {
    self->extension.device = self->handle = handle;
  } else {
    self->DestroyDevice(handle, NULL);
  }
  return vulkan_check(result, "make a semaphore");
}

void device_destroy(vulkan_device *self) {
  if (self->handle) {
    (void)self->QueueWaitIdle(self->queue);
    self->DestroySemaphore(self->handle, self->timeline, NULL);
    self->DestroyDevice(self->handle, NULL);
  }
  pthread_mutex_destroy(&self->queue_lock);
  pthread_mutex_destroy(&self->shader_lock);
  free(self);
}

VkResult device_submit(vulkan_device *self, VkCommandBuffer commands,
                       uint64_t *out_timeline_value) {
  pthread_mutex_lock(&self->queue_lock);
  const uint64_t timeline_value = self->last_submitted + 1;
  const VkTimelineSemaphoreSubmitInfo signal = {
      .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
      .signalSemaphoreValueCount = 1,
      .pSignalSemaphoreValues = &timeline_value};
  const VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                             .pNext = &signal,
                             .commandBufferCount = 1,
                             .pCommandBuffers = &commands,
                             .signalSemaphoreCount = 1,
                             .pSignalSemaphores = &self->timeline};
  const VkResult result = self->QueueSubmit(self->queue, 1, &info, VK_NULL_HANDLE);
  if (result == VK_SUCCESS) *out_timeline_value = self->last_submitted = timeline_value;
  pthread_mutex_unlock(&self->queue_lock);
  return result;
}

VkResult device_wait(vulkan_device *self, uint64_t timeline_value) {
  const VkSemaphoreWaitInfo info = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                    .semaphoreCount = 1,
                                    .pSemaphores = &self->timeline,
                                    .pValues = &timeline_value};
  VkResult result = VK_TIMEOUT;
  while (result == VK_TIMEOUT) result = self->WaitSemaphores(self->handle, &info, UINT64_MAX);
  return result;
}

VkResult device_poll(vulkan_device *self, uint64_t timeline_value, uint8_t *out_finished) {
  uint64_t finished = 0;
  const VkResult result = self->GetSemaphoreCounterValue(self->handle, self->timeline, &finished);
  *out_finished = finished >= timeline_value;
  return result;
}
