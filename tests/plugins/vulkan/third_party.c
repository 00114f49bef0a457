// A plugin that adds a kernel to the Vulkan devices with nothing but opdock's own headers.
#include "opdock/plugin.h"
#include "opdock/vulkan.h"

// Made from third_party.comp by the build.
extern const uint32_t monomial_spirv[];
extern const uint64_t monomial_spirv_bytes;

enum { GROUP_SIZE = 64, BINDING_COUNT = 3 };

typedef struct monomial {
  const od_vulkan *vulkan;
  od_vulkan_shader *shader;
  uint32_t exponent;
  struct {
    uint32_t count;
    uint32_t fault;
    float scale;
  } arguments;
} monomial;

static od_status create(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  monomial kernel = {.vulkan = od_node_extension(node, OD_VULKAN_EXTENSION, OD_VULKAN_REVISION),
                     .exponent = (uint32_t)od_node_int(node, "exponent"),
                     .arguments.scale = (float)od_node_float(node, "scale")};
  if (!kernel.vulkan) return od_errorf(OD_UNIMPLEMENTED, "the device lacks " OD_VULKAN_EXTENSION);
  OD_TRY(kernel.vulkan->load_shader(node->stream, monomial_spirv, monomial_spirv_bytes,
                                    BINDING_COUNT, &kernel.shader));
  OD_TRY(od_node_declare_fault(node, OD_OUT_OF_RANGE, "x is negative", &kernel.arguments.fault));
  *out_kernel = malloc(sizeof kernel);
  if (!*out_kernel) return od_out_of_memory();
  memcpy(*out_kernel, &kernel, sizeof kernel);
  return OD_OK;
}

static od_status compute(void *state, od_compute *call) {
  monomial *kernel = state;
  kernel->arguments.count = (uint32_t)call->inputs[0]->count;
  const od_vulkan_binding bindings[BINDING_COUNT] = {
      {call->inputs[0]->span, false},
      {call->outputs[0]->span, true},
      {kernel->vulkan->fault_word(call->stream), true}};
  const od_vulkan_dispatch dispatch = {
      .struct_size = sizeof dispatch,
      .group_counts = {(kernel->arguments.count + GROUP_SIZE - 1) / GROUP_SIZE, 1, 1},
      .shader = kernel->shader,
      .bindings = bindings,
      .push_constants = &kernel->arguments,
      .push_bytes = sizeof kernel->arguments,
      .constant_count = 1,
      .constants = &kernel->exponent};
  return kernel->vulkan->dispatch(call->stream, &dispatch);
}

OD_OP("Monomial", "(x: float32; exponent: int >= 0 = 2, scale: float = 1.0) -> (y: float32)",
      .shape = od_shape_like_first_input,
      .doc = "scale * x ^ exponent, for x that is not negative.");
OD_KERNEL("Monomial", OD_DEVICE_VULKAN, "", OD_PRIORITY_DEFAULT, .compute = compute,
          .create = create, .destroy = free);
OD_PLUGIN("vulkan_third_party", "1.0.0");
