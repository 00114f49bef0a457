// Finds the Vulkan devices and registers them with the core.
#include "opdock/plugin.h"

#include "opdock/device.h"
#include "plugins/vulkan/device/extension.h"
#include "plugins/vulkan/device/shader.h"
#include "plugins/vulkan/device/transfer.h"
#include "plugins/vulkan/ops/strided_copy.h"

#define SOFTWARE_NOTE " (not a GPU)"

enum { MAX_DEVICES = 64 };

static void on_release(void *device) {
  shader_destroy_all(device);
  device_destroy(device);
}

static od_status on_open(void *device) { return device_open(device); }

static const void *on_extension(void *device, const char *name, uint32_t revision) {
  const bool matches = strcmp(name, OD_VULKAN_EXTENSION) == 0 && revision <= OD_VULKAN_REVISION;
  return matches ? &((vulkan_device *)device)->extension : NULL;
}

static od_status on_allocate(void *device, uint64_t bytes, void **out_handle) {
  return buffer_create(device, bytes, IN_DEVICE_MEMORY, (vulkan_buffer **)out_handle);
}

static void on_free(void *device, void *handle) { buffer_destroy(device, handle); }

static od_status on_stream_create(void *device, void **out_stream) {
  return stream_create(device, (vulkan_stream **)out_stream);
}

static void on_stream_destroy(void *device, void *stream) {
  (void)device;
  stream_destroy(stream);
}

static od_status on_upload(void *device, void *stream, od_span target, const void *source) {
  (void)device;
  return transfer_upload(stream, target, source);
}

static od_status on_copy(void *device, void *stream, od_span target, od_span source) {
  (void)device;
  return transfer_copy(stream, target, source);
}

static od_status on_zero(void *device, void *stream, od_span target) {
  (void)device;
  return transfer_zero(stream, target);
}

static od_status on_download(void *device, void *stream, void *target, od_span source) {
  (void)device;
  return transfer_download(stream, target, source);
}

static od_status on_flush(void *device, void *stream) {
  (void)device;
  return stream_submit(stream);
}

static od_status on_synchronize(void *device, void *stream, uint32_t *out_fault) {
  (void)device;
  return stream_synchronize(stream, out_fault);
}

// An event is the timeline value of the stream's last submit.
static od_status on_event_record(void *device, void *stream, void **out_event) {
  (void)device;
  OD_TRY(stream_submit(stream));
  uint64_t *timeline_value = malloc(sizeof *timeline_value);
  if (!timeline_value) return od_out_of_memory();
  *timeline_value = ((const vulkan_stream *)stream)->last_submitted;
  *out_event = timeline_value;
  return OD_OK;
}

static od_status on_event_query(void *device, void *event, uint8_t *out_reached) {
  return vulkan_check(device_poll(device, *(const uint64_t *)event, out_reached), "query an event");
}

static od_status on_event_synchronize(void *device, void *event) {
  return vulkan_check(device_wait(device, *(const uint64_t *)event), "wait for an event");
}

// The event's batch is in the one queue already, and its last barrier holds back all that follows.
static od_status on_stream_wait(void *device, void *stream, void *event) {
  (void)device, (void)stream, (void)event;
  return OD_OK;
}

static void on_event_destroy(void *device, void *event) {
  (void)device;
  free(event);
}

// Takes the device over.
static od_status register_device(od_registrar *registrar, vulkan_device *device) {
  extension_set_functions(&device->extension);
  char description[VK_MAX_PHYSICAL_DEVICE_NAME_SIZE + sizeof SOFTWARE_NOTE];
  (void)snprintf(description, sizeof description, "%s%s", device->properties.deviceName,
                 device->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU ? SOFTWARE_NOTE : "");
  const od_device_def def = {.struct_size = sizeof def,
                             .kind = OD_DEVICE_VULKAN,
                             .description = description,
                             .memory_bytes = device->memory_bytes,
                             .max_allocation = device->max_allocation_bytes,
                             .alignment = LARGEST_ALIGNMENT,
                             .user_data = device,
                             .release = on_release,
                             .open = on_open,
                             .extension = on_extension,
                             .allocate = on_allocate,
                             .free = on_free,
                             .stream_create = on_stream_create,
                             .stream_destroy = on_stream_destroy,
                             .upload = on_upload,
                             .copy = on_copy,
                             .zero = on_zero,
                             .download = on_download,
                             .flush = on_flush,
                             .synchronize = on_synchronize,
                             .event_record = on_event_record,
                             .event_query = on_event_query,
                             .event_synchronize = on_event_synchronize,
                             .stream_wait = on_stream_wait,
                             .event_destroy = on_event_destroy,
                             .copy_strided = strided_copy_queue};
  return od_register_device(registrar, &def);
}

// Best first, and otherwise in the loader's order. Returns how many there are.
static uint32_t rank_devices(const vulkan_instance *instance, VkPhysicalDevice *out_ranked) {
  static const VkPhysicalDeviceType types[] = {
      VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
      VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU, VK_PHYSICAL_DEVICE_TYPE_OTHER,
      VK_PHYSICAL_DEVICE_TYPE_CPU};
  VkPhysicalDevice found[MAX_DEVICES];
  uint32_t found_count = MAX_DEVICES, count = 0;
  // The loader reports an error when no driver has a device.
  if (instance->EnumeratePhysicalDevices(instance->handle, &found_count, found) < 0) return 0;
  for (size_t type = 0; type < sizeof types / sizeof *types; type++) {
    for (uint32_t i = 0; i < found_count; i++) {
      VkPhysicalDeviceProperties properties;
      instance->GetPhysicalDeviceProperties(found[i], &properties);
      if (properties.deviceType == types[type]) out_ranked[count++] = found[i];
    }
  }
  return count;
}

static od_status init(void *user_data, od_registrar *registrar, void **out_state) {
  (void)user_data, (void)out_state;
  vulkan_settings settings;
  vulkan_instance *instance;
  OD_TRY(settings_read(&settings));
  OD_TRY(instance_get(settings.validates, &instance));
  VkPhysicalDevice ranked[MAX_DEVICES];
  const uint32_t count = rank_devices(instance, ranked);
  if (!count) return od_errorf(OD_UNAVAILABLE, "no Vulkan driver has a device");
  bool has_device = false;
  for (uint32_t i = 0; i < count; i++) {
    vulkan_device *device;
    od_status status = device_create(instance, ranked[i], &settings, &device);
    if (!status) {
      OD_TRY(register_device(registrar, device));
      has_device = true;
    } else if (od_status_code(status) == OD_UNAVAILABLE && (has_device || i + 1 < count)) {
      od_status_free(status);
    } else {
      return status;
    }
  }
  return OD_OK;
}

OD_DEVICE_KIND(OD_DEVICE_VULKAN);
OD_PLUGIN_WITH_STATE("vulkan", OD_RELEASE, init, NULL, OD_PLUGIN_STAYS_MAPPED);
