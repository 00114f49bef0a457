#include "plugins/vulkan/device/instance.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <unistd.h>

#define LOADER_FILE "libvulkan.so.1"
#define VALIDATION_LAYER "VK_LAYER_KHRONOS_validation"

od_status vulkan_check(VkResult result, const char *action) {
  static const struct {
    VkResult result;
    od_code code;
    const char *cause;
  } known[] = {
      {VK_ERROR_OUT_OF_HOST_MEMORY, OD_RESOURCE_EXHAUSTED, "the driver is out of host memory"},
      {VK_ERROR_OUT_OF_DEVICE_MEMORY, OD_RESOURCE_EXHAUSTED, "the device is out of memory"},
      {VK_ERROR_TOO_MANY_OBJECTS, OD_RESOURCE_EXHAUSTED, "the device allows no more allocations"},
      {VK_ERROR_DEVICE_LOST, OD_UNAVAILABLE, "the device is lost"},
      {VK_ERROR_INITIALIZATION_FAILED, OD_UNAVAILABLE, "the driver failed to start"},
      {VK_ERROR_INCOMPATIBLE_DRIVER, OD_UNAVAILABLE, "no Vulkan driver is installed"},
      {VK_ERROR_LAYER_NOT_PRESENT, OD_UNAVAILABLE, VALIDATION_LAYER " is not installed"},
  };
  if (result >= VK_SUCCESS) return OD_OK;
  for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
    if (known[i].result == result) {
      return od_errorf(known[i].code, "cannot %s: %s", action, known[i].cause);
    }
  }
  return od_errorf(OD_INTERNAL, "cannot %s: VkResult %d", action, (int)result);
}

static VkBool32 keep_complaint(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                               VkDebugUtilsMessageTypeFlagsEXT types,
                               const VkDebugUtilsMessengerCallbackDataEXT *data, void *user_data) {
  (void)severity, (void)types;
  vulkan_instance *self = user_data;
  pthread_mutex_lock(&self->complaint_lock);
  if (!self->validation_error) {
    self->validation_error =
        od_errorf(OD_INTERNAL, "the validation layer says: %s", data->pMessage);
  }
  pthread_mutex_unlock(&self->complaint_lock);
  return VK_FALSE;
}

od_status instance_take_complaint(vulkan_instance *self) {
  pthread_mutex_lock(&self->complaint_lock);
  od_status validation_error = self->validation_error;
  self->validation_error = OD_OK;
  pthread_mutex_unlock(&self->complaint_lock);
  return validation_error;
}

static od_status open_loader(vulkan_instance *self) {
  void *library = dlopen(LOADER_FILE, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!library) return od_errorf(OD_UNAVAILABLE, "no Vulkan loader: %s", dlerror());
  self->GetInstanceProcAddr = (PFN_vkGetInstanceProcAddr)dlsym(library, "vkGetInstanceProcAddr");
  dlclose(library);
  if (self->GetInstanceProcAddr) return OD_OK;
  return od_errorf(OD_UNAVAILABLE, LOADER_FILE " has no vkGetInstanceProcAddr");
}

#define FIND(instance, name) ((PFN_vk##name)self->GetInstanceProcAddr(instance, "vk" #name))

static uint32_t find_layer_version(const vulkan_instance *self) {
  VkLayerProperties layers[64];
  uint32_t count = sizeof layers / sizeof *layers;
  if (FIND(NULL, EnumerateInstanceLayerProperties)(&count, layers) < 0) count = 0;
  for (uint32_t i = 0; i < count; i++) {
    if (strcmp(layers[i].layerName, VALIDATION_LAYER) == 0) return layers[i].specVersion;
  }
  return VK_API_VERSION_1_0;
}

static VkResult create_instance(vulkan_instance *self, bool validates) {
  // General messages are left out: the loader warns about every driver that has no hardware here.
  const VkDebugUtilsMessengerCreateInfoEXT listener = {
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                         VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT |
                     VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
      .pfnUserCallback = keep_complaint,
      .pUserData = self};
  const VkValidationFeatureEnableEXT hazards =
      VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  // The cache is a file that the layer would write.
  const VkValidationFeatureDisableEXT cache =
      VK_VALIDATION_FEATURE_DISABLE_SHADER_VALIDATION_CACHE_EXT;
  const VkValidationFeaturesEXT checks = {.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                          .pNext = &listener,
                                          .enabledValidationFeatureCount = 1,
                                          .pEnabledValidationFeatures = &hazards,
                                          .disabledValidationFeatureCount = 1,
                                          .pDisabledValidationFeatures = &cache};
  const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                         .pEngineName = "opdock",
                                         .apiVersion = VK_API_VERSION_1_2};
  const char *const layer = VALIDATION_LAYER;
  const char *const extensions[] = {VK_EXT_DEBUG_UTILS_EXTENSION_NAME,
                                    VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME};
  const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                     .pNext = validates ? &checks : NULL,
                                     .pApplicationInfo = &application,
                                     .enabledLayerCount = validates ? 1 : 0,
                                     .ppEnabledLayerNames = &layer,
                                     .enabledExtensionCount = validates ? 2 : 0,
                                     .ppEnabledExtensionNames = extensions};
  VkInstance handle;
  VkResult result = FIND(NULL, CreateInstance)(&info, NULL, &handle);
  if (result != VK_SUCCESS) return result;
#define LOAD_FUNCTION(name) self->name = FIND(handle, name);
  INSTANCE_FUNCTIONS(LOAD_FUNCTION)
  if (validates) {
    self->layer_version = find_layer_version(self);
    VkDebugUtilsMessengerEXT messenger;
    result = FIND(handle, CreateDebugUtilsMessengerEXT)(handle, &listener, NULL, &messenger);
  }
  if (result == VK_SUCCESS) {
    self->handle = handle;
  } else {
    self->DestroyInstance(handle, NULL);
  }
  return result;
}

static od_status start(vulkan_instance *self, bool validates) {
  OD_TRY(open_loader(self));
  od_status cause = vulkan_check(create_instance(self, validates), "start Vulkan");
  if (!cause) return OD_OK;
  od_status status = od_errorf(OD_UNAVAILABLE, "%s", od_status_message(cause));
  od_status_free(cause);
  return status;
}

od_status instance_require_own_process(void) {
  static _Atomic pid_t first_user;
  pid_t found = 0;
  if (atomic_compare_exchange_strong(&first_user, &found, getpid()) || found == getpid())
    return OD_OK;
  return od_errorf(OD_UNAVAILABLE,
                   "Vulkan was started before this process was forked, and its drivers do not "
                   "survive that; fork earlier, or start a new program");
}

od_status instance_get(bool validates, vulkan_instance **out_instance) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static vulkan_instance plain = {.complaint_lock = PTHREAD_MUTEX_INITIALIZER};
  static vulkan_instance validating = {.complaint_lock = PTHREAD_MUTEX_INITIALIZER};
  *out_instance = validates ? &validating : &plain;
  OD_TRY(instance_require_own_process());
  pthread_mutex_lock(&lock);
  od_status status = (*out_instance)->handle ? OD_OK : start(*out_instance, validates);
  pthread_mutex_unlock(&lock);
  return status;
}
