#include "plugins/vulkan/device/shader.h"

enum { SPIRV_MAGIC = 0x07230203, SPIRV_HEADER_BYTES = 20, MAX_CODE_BYTES = 1 << 28 };
enum { NEWEST_SPIRV = 0x00010500 };  // That Vulkan 1.2 takes.

typedef struct shader_pipeline {
  struct shader_pipeline *next;
  VkPipeline handle;
  uint32_t constant_count;
  uint32_t constants[OD_VULKAN_MAX_CONSTANTS];
} shader_pipeline;

static void destroy_shader(const vulkan_device *device, od_vulkan_shader *self) {
  for (shader_pipeline *pipeline; (pipeline = self->pipelines); free(pipeline)) {
    self->pipelines = pipeline->next;
    device->DestroyPipeline(device->handle, pipeline->handle, NULL);
  }
  device->DestroyPipelineLayout(device->handle, self->layout, NULL);
  device->DestroyDescriptorSetLayout(device->handle, self->set_layout, NULL);
  device->DestroyShaderModule(device->handle, self->module, NULL);
  free(self);
}

void shader_destroy_all(vulkan_device *device) {
  for (od_vulkan_shader *shader; (shader = device->shaders); destroy_shader(device, shader)) {
    device->shaders = shader->next;
  }
}

static VkResult build_shader(const vulkan_device *device, od_vulkan_shader *self) {
  const VkShaderModuleCreateInfo module_info = {
      .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
      .codeSize = self->code_bytes,
      .pCode = self->code};
  VkShaderModule module;
  VkResult result = device->CreateShaderModule(device->handle, &module_info, NULL, &module);
  if (result != VK_SUCCESS) return result;
  self->module = module;

  VkDescriptorSetLayoutBinding bindings[OD_VULKAN_MAX_BINDINGS];
  for (uint32_t i = 0; i < self->binding_count; i++) {
    bindings[i] = (VkDescriptorSetLayoutBinding){i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                                 VK_SHADER_STAGE_COMPUTE_BIT, NULL};
  }
  const VkDescriptorSetLayoutCreateInfo set_info = {
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .bindingCount = self->binding_count,
      .pBindings = bindings};
  VkDescriptorSetLayout set_layout;
  result = device->CreateDescriptorSetLayout(device->handle, &set_info, NULL, &set_layout);
  if (result != VK_SUCCESS) return result;
  self->set_layout = set_layout;

  const VkPushConstantRange push = {VK_SHADER_STAGE_COMPUTE_BIT, 0, OD_VULKAN_MAX_PUSH_BYTES};
  const VkPipelineLayoutCreateInfo layout_info = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
      .setLayoutCount = 1,
      .pSetLayouts = &set_layout,
      .pushConstantRangeCount = 1,
      .pPushConstantRanges = &push};
  VkPipelineLayout layout;
  result = device->CreatePipelineLayout(device->handle, &layout_info, NULL, &layout);
  if (result == VK_SUCCESS) self->layout = layout;
  return result;
}

static void inspect_code(od_vulkan_shader *self) {
  enum { OP_CAPABILITY = 17, OP_DECORATE = 71, OP_MEMBER_DECORATE = 72 };
  enum { BUILT_IN = 11, NUM_WORKGROUPS = 24, COOPERATIVE_MATRIX = 6022 };
  const uint32_t *code = self->code;
  const uint64_t word_count = self->code_bytes / sizeof *code;
  for (uint64_t at = SPIRV_HEADER_BYTES / sizeof *code, length; at < word_count; at += length) {
    const uint32_t opcode = code[at] & 0xffff;
    length = code[at] >> 16;
    if (length == 0 || length > word_count - at) break;
    const uint32_t last = code[at + length - 1];
    const bool decorates =
        (opcode == OP_DECORATE && length == 4) || (opcode == OP_MEMBER_DECORATE && length == 5);
    self->reads_group_counts |=
        decorates && code[at + length - 2] == BUILT_IN && last == NUM_WORKGROUPS;
    self->needs_full_subgroups |= opcode == OP_CAPABILITY && last == COOPERATIVE_MATRIX;
  }
}

static od_status find_or_add_shader(vulkan_device *device, const uint32_t *code,
                                    uint64_t code_bytes, uint32_t binding_count,
                                    od_vulkan_shader **out_shader) {
  for (od_vulkan_shader *known = device->shaders; known; known = known->next) {
    if (known->code_bytes == code_bytes && known->binding_count == binding_count &&
        memcmp(known->code, code, code_bytes) == 0) {
      *out_shader = known;
      return OD_OK;
    }
  }
  od_vulkan_shader *self = calloc(1, sizeof *self + code_bytes);
  if (!self) return od_out_of_memory();
  self->next = device->shaders;
  self->binding_count = binding_count;
  self->code_bytes = code_bytes;
  memcpy(self->code, code, code_bytes);
  inspect_code(self);
  od_status status = vulkan_check(build_shader(device, self), "load a shader");
  if (status) {
    destroy_shader(device, self);
  } else {
    *out_shader = device->shaders = self;
  }
  return status;
}

od_status shader_load(vulkan_device *device, const uint32_t *code, uint64_t code_bytes,
                      uint32_t binding_count, od_vulkan_shader **out_shader) {
  if (!code || code_bytes < SPIRV_HEADER_BYTES || code_bytes > MAX_CODE_BYTES ||
      code_bytes % sizeof *code || code[0] != SPIRV_MAGIC) {
    return od_errorf(OD_INVALID_ARGUMENT, "a shader's code is not SPIR-V of at most %d bytes",
                     MAX_CODE_BYTES);
  }
  if (code[1] > NEWEST_SPIRV) {
    return od_errorf(OD_INVALID_ARGUMENT, "a shader is SPIR-V %u.%u; compile it for Vulkan 1.2",
                     code[1] >> 16, code[1] >> 8 & 0xff);
  }
  if (binding_count < 1 || binding_count > OD_VULKAN_MAX_BINDINGS) {
    return od_errorf(OD_INVALID_ARGUMENT, "a shader must have 1 to %d bindings, not %u",
                     OD_VULKAN_MAX_BINDINGS, binding_count);
  }
  pthread_mutex_lock(&device->shader_lock);
  od_status status = find_or_add_shader(device, code, code_bytes, binding_count, out_shader);
  pthread_mutex_unlock(&device->shader_lock);
  return status;
}

static VkResult compile(const vulkan_device *device, const od_vulkan_shader *shader,
                        shader_pipeline *pipeline) {
  VkSpecializationMapEntry entries[OD_VULKAN_MAX_CONSTANTS];
  for (uint32_t i = 0; i < pipeline->constant_count; i++) {
    entries[i] = (VkSpecializationMapEntry){i, i * (uint32_t)sizeof(uint32_t), sizeof(uint32_t)};
  }
  const VkSpecializationInfo constants = {pipeline->constant_count, entries,
                                          pipeline->constant_count * sizeof(uint32_t),
                                          pipeline->constants};
  const VkComputePipelineCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .flags = VK_PIPELINE_CREATE_DISPATCH_BASE_BIT,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .flags = shader->needs_full_subgroups
                             ? VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT_EXT
                             : 0,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = shader->module,
                .pName = "main",
                .pSpecializationInfo = pipeline->constant_count ? &constants : NULL},
      .layout = shader->layout};
  return device->CreateComputePipelines(device->handle, VK_NULL_HANDLE, 1, &info, NULL,
                                        &pipeline->handle);
}

static od_status find_or_add_pipeline(const vulkan_device *device, od_vulkan_shader *shader,
                                      const shader_pipeline *wanted, uint64_t *compiled,
                                      VkPipeline *out_pipeline) {
  for (const shader_pipeline *known = shader->pipelines; known; known = known->next) {
    if (known->constant_count == wanted->constant_count &&
        memcmp(known->constants, wanted->constants, sizeof known->constants) == 0) {
      *out_pipeline = known->handle;
      return OD_OK;
    }
  }
  shader_pipeline *pipeline = malloc(sizeof *pipeline);
  if (!pipeline) return od_out_of_memory();
  *pipeline = *wanted;
  od_status status = vulkan_check(compile(device, shader, pipeline), "compile a pipeline");
  if (status) {
    free(pipeline);
    return status;
  }
  pipeline->next = shader->pipelines;
  shader->pipelines = pipeline;
  *compiled += 1;
  *out_pipeline = pipeline->handle;
  return OD_OK;
}

od_status shader_find_pipeline(vulkan_device *device, const od_vulkan_dispatch *dispatch,
                               uint64_t *compiled, VkPipeline *out_pipeline) {
  shader_pipeline wanted = {.constant_count = dispatch->constant_count};
  for (uint32_t i = 0; i < wanted.constant_count; i++) wanted.constants[i] = dispatch->constants[i];
  pthread_mutex_lock(&device->shader_lock);
  od_status status =
      find_or_add_pipeline(device, dispatch->shader, &wanted, compiled, out_pipeline);
  pthread_mutex_unlock(&device->shader_lock);
  return status;
}
