// Dispatches rms_norm.comp.
#include <opdock/plugin.h>
#include <opdock/sdk/embed.h>
#include <opdock/sdk/state.h>
#include <opdock/vulkan.h>

OD_EMBED(spirv, "rms_norm.spv");

enum { BINDING_COUNT = 3 };

typedef struct vulkan_norm {
  const od_vulkan *vulkan;
  od_vulkan_shader *shader;
  float epsilon;
} vulkan_norm;

static od_status create(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  vulkan_norm norm = {.vulkan = od_node_extension(node, OD_VULKAN_EXTENSION, OD_VULKAN_REVISION),
                      .epsilon = (float)od_node_float(node, "epsilon")};
  if (!norm.vulkan) return od_errorf(OD_UNIMPLEMENTED, "the device lacks " OD_VULKAN_EXTENSION);
  OD_TRY(norm.vulkan->load_shader(node->stream, spirv, spirv_bytes, BINDING_COUNT, &norm.shader));
  return od_kernel_from_state(&norm, sizeof norm, out_kernel);
}

static od_status compute(void *kernel, od_compute *call) {
  const vulkan_norm *norm = kernel;
  const od_tensor *x = call->inputs[0], *gamma = call->inputs[1];
  // The dispatch refuses a tensor that is too large for 32-bit sizes.
  const uint32_t rows = (uint32_t)(x->count / gamma->count);
  const uint32_t limit = norm->vulkan->max_group_counts[0];
  const struct {
    uint32_t rows, width, groups;
    float epsilon;
  } arguments = {rows, (uint32_t)gamma->count, rows < limit ? rows : limit, norm->epsilon};
  const od_vulkan_binding bindings[BINDING_COUNT] = {
      {.span = x->span}, {.span = gamma->span}, {.span = call->outputs[0]->span, .written = 1}};
  const od_vulkan_dispatch dispatch = {.struct_size = sizeof dispatch,
                                       .group_counts = {arguments.groups, 1, 1},
                                       .shader = norm->shader,
                                       .bindings = bindings,
                                       .push_constants = &arguments,
                                       .push_bytes = sizeof arguments};
  return norm->vulkan->dispatch(call->stream, &dispatch);
}

OD_KERNEL("RmsNorm", OD_DEVICE_VULKAN, "T: float32", OD_PRIORITY_DEFAULT, .compute = compute,
          .create = create, .destroy = free);
