// Dispatches my_plugin.comp. It needs none of Vulkan's headers or libraries.
#include <opdock/plugin.h>
#include <opdock/sdk/embed.h>
#include <opdock/sdk/state.h>
#include <opdock/vulkan.h>

OD_EMBED(spirv, "my_plugin.spv");

enum { GROUP_SIZE = 128, BINDING_COUNT = 2 };

typedef struct vulkan_kernel {
  const od_vulkan *vulkan;
  od_vulkan_shader *shader;
  float factor;
} vulkan_kernel;

static od_status create(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  vulkan_kernel self = {.vulkan = od_node_extension(node, OD_VULKAN_EXTENSION, OD_VULKAN_REVISION),
                        .factor = (float)od_node_float(node, "factor")};
  if (!self.vulkan) return od_errorf(OD_UNIMPLEMENTED, "the device lacks " OD_VULKAN_EXTENSION);
  OD_TRY(self.vulkan->load_shader(node->stream, spirv, spirv_bytes, BINDING_COUNT, &self.shader));
  return od_kernel_from_state(&self, sizeof self, out_kernel);
}

static od_status compute(void *kernel, od_compute *call) {
  const vulkan_kernel *self = kernel;
  // The dispatch refuses a tensor that is too large for a 32-bit count.
  const uint32_t count = (uint32_t)call->inputs[0]->count;
  const uint32_t groups = (count + GROUP_SIZE - 1) / GROUP_SIZE;
  const uint32_t limit = self->vulkan->max_group_counts[0];
  const struct {
    uint32_t count, groups;
    float factor;
  } arguments = {count, groups < limit ? groups : limit, self->factor};
  const od_vulkan_binding bindings[BINDING_COUNT] = {
      {.span = call->inputs[0]->span}, {.span = call->outputs[0]->span, .written = 1}};
  const od_vulkan_dispatch dispatch = {.struct_size = sizeof dispatch,
                                       .group_counts = {arguments.groups, 1, 1},
                                       .shader = self->shader,
                                       .bindings = bindings,
                                       .push_constants = &arguments,
                                       .push_bytes = sizeof arguments};
  return self->vulkan->dispatch(call->stream, &dispatch);
}

OD_KERNEL("MyPlugin", "vulkan", "", OD_PRIORITY_DEFAULT, .compute = compute, .create = create,
          .destroy = free);
