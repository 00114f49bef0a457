#include "plugins/vulkan/device/cooperative.h"

// The values that the extension gives its structure types, VkComponentTypeKHR and VkScopeKHR.
enum { FEATURES_TYPE = 1000506000, SHAPE_TYPE = 1000506001 };
enum { COMPONENT_FLOAT16 = 0, COMPONENT_FLOAT32 = 1, SCOPE_SUBGROUP = 3 };

enum { MAX_SHAPES = 128, LONGEST_SIDE = 16, NEEDED_SHARED_BYTES = 32 << 10 };

// As VkCooperativeMatrixPropertiesKHR.
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the layout is Vulkan's.
typedef struct matrix_shape {
  VkStructureType type;
  void *next;
  uint32_t size[3];
  int32_t a, b, c, result;
  VkBool32 saturates;
  int32_t scope;
} matrix_shape;

typedef VkResult (*list_shapes_fn)(VkPhysicalDevice device, uint32_t *count, matrix_shape *shapes);

void cooperative_chain_features(VkPhysicalDeviceVulkan12Features *v12, VkBool32 value,
                                cooperative_features *out) {
  *out = (cooperative_features){
      .matrices = {.type = (VkStructureType)FEATURES_TYPE,
                   .next = &out->subgroups,
                   .has_matrices = value},
      .subgroups = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES_EXT,
                    .computeFullSubgroups = value}};
  v12->pNext = &out->matrices;
  // With the memory model on, the other shaders' atomics need the scope of the device.
  v12->shaderFloat16 = v12->vulkanMemoryModel = v12->vulkanMemoryModelDeviceScope = value;
}

static bool has_features(const vulkan_device *device) {
  cooperative_features more;
  VkPhysicalDeviceVulkan12Features v12 = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceFeatures2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                   .pNext = &v12};
  cooperative_chain_features(&v12, VK_FALSE, &more);
  device->instance->GetPhysicalDeviceFeatures2(device->physical, &all);
  return more.matrices.has_matrices && more.subgroups.computeFullSubgroups && v12.shaderFloat16 &&
         v12.vulkanMemoryModel && v12.vulkanMemoryModelDeviceScope &&
         device->properties.limits.maxComputeSharedMemorySize >= NEEDED_SHARED_BYTES;
}

// The multiply-adds of one product; or zero if the shape is of no use.
static uint32_t worth_of(const matrix_shape *shape) {
  uint32_t worth = shape->a == COMPONENT_FLOAT16 && shape->b == COMPONENT_FLOAT16 &&
                   shape->c == COMPONENT_FLOAT32 && shape->result == COMPONENT_FLOAT32 &&
                   shape->scope == SCOPE_SUBGROUP && !shape->saturates;
  for (int i = 0; i < 3; i++) worth *= shape->size[i] <= LONGEST_SIDE ? shape->size[i] : 0;
  return worth;
}

bool cooperative_find_shape(vulkan_device *device) {
  const vulkan_instance *instance = device->instance;
  const list_shapes_fn list = (list_shapes_fn)instance->GetInstanceProcAddr(
      instance->handle, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
  matrix_shape shapes[MAX_SHAPES];
  uint32_t count = MAX_SHAPES, best = 0;
  for (uint32_t i = 0; i < count; i++)
    shapes[i] = (matrix_shape){.type = (VkStructureType)SHAPE_TYPE};
  if (!list || !has_features(device) || list(device->physical, &count, shapes) < 0) return false;
  for (const matrix_shape *shape = shapes; shape < shapes + count; shape++) {
    if (worth_of(shape) <= best) continue;
    best = worth_of(shape);
    memcpy(device->extension.matrix_size, shape->size, sizeof shape->size);
  }
  return best > 0;
}
