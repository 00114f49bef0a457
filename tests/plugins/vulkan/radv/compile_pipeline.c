// Makes a compute pipeline on the first device, so that a driver that prints its code does so.
// Usage: compile_pipeline FILE.spv CONSTANT...
#include <stdio.h>
#include <stdlib.h>
#include <vulkan/vulkan_core.h>

enum { BINDINGS = 8, MAX_CONSTANTS = 16, MAX_WORDS = 1 << 20 };

#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name##_CREATE_INFO

static void require(VkResult result) {
  if (result >= VK_SUCCESS) return;
  (void)fprintf(stderr, "compile_pipeline: VkResult %d\n", result);
  exit(1);
}

static VkDevice open_device(void) {
  const VkApplicationInfo application = {.apiVersion = VK_API_VERSION_1_2};
  const VkDeviceQueueCreateInfo queue = {TYPE(DEVICE_QUEUE), .queueCount = 1,
                                         .pQueuePriorities = &(float){1}};
  const VkDeviceCreateInfo info = {TYPE(DEVICE), .queueCreateInfoCount = 1,
                                   .pQueueCreateInfos = &queue};
  VkInstance instance;
  VkPhysicalDevice physical;
  VkDevice device;
  require(vkCreateInstance(
      &(VkInstanceCreateInfo){TYPE(INSTANCE), .pApplicationInfo = &application}, NULL, &instance));
  require(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical));
  require(vkCreateDevice(physical, &info, NULL, &device));
  return device;
}

static VkPipelineLayout make_layout(VkDevice device) {
  VkDescriptorSetLayoutBinding bindings[BINDINGS];
  for (uint32_t i = 0; i < BINDINGS; i++)
    bindings[i] = (VkDescriptorSetLayoutBinding){i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                                 VK_SHADER_STAGE_ALL, NULL};
  VkDescriptorSetLayout set;
  VkPipelineLayout layout;
  const VkDescriptorSetLayoutCreateInfo set_info = {TYPE(DESCRIPTOR_SET_LAYOUT),
                                                    .bindingCount = BINDINGS, bindings};
  const VkPipelineLayoutCreateInfo info = {TYPE(PIPELINE_LAYOUT), .setLayoutCount = 1, &set, 1,
                                           &(VkPushConstantRange){VK_SHADER_STAGE_ALL, 0, 128}};
  require(vkCreateDescriptorSetLayout(device, &set_info, NULL, &set));
  require(vkCreatePipelineLayout(device, &info, NULL, &layout));
  return layout;
}

int main(int argc, char **argv) {
  static uint32_t code[MAX_WORDS], values[MAX_CONSTANTS];
  VkSpecializationMapEntry entries[MAX_CONSTANTS];
  const uint32_t count = (uint32_t)argc - 2;
  FILE *file = count <= MAX_CONSTANTS ? fopen(argv[1], "rb") : NULL;
  if (!file) return 2;
  const VkShaderModuleCreateInfo module = {TYPE(SHADER_MODULE),
                                           .codeSize = fread(code, 1, sizeof code, file), code};
  (void)fclose(file);
  for (uint32_t i = 0; i < count; i++) {
    values[i] = (uint32_t)strtoul(argv[2 + i], NULL, 10);
    entries[i] = (VkSpecializationMapEntry){i, 4 * i, 4};
  }
  VkDevice device = open_device();
  VkComputePipelineCreateInfo info = {
      TYPE(COMPUTE_PIPELINE),
      .stage = {TYPE(PIPELINE_SHADER_STAGE), .stage = VK_SHADER_STAGE_COMPUTE_BIT, .pName = "main",
                &(VkSpecializationInfo){count, entries, sizeof values, values}},
      .layout = make_layout(device)};
  VkPipeline pipeline;
  require(vkCreateShaderModule(device, &module, NULL, &info.stage.module));
  require(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
  return 0;
}
