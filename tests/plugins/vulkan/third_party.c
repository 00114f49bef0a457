// A plugin that adds kernels to the Vulkan devices with nothing but opdock's own headers.
#include "opdock/plugin.h"
#include "opdock/sdk/state.h"
#include "opdock/vulkan.h"

// The build makes these from third_party.comp and accumulate_pair.comp.
extern const uint32_t monomial_spirv[], accumulate_pair_spirv[];
extern const uint64_t monomial_spirv_bytes, accumulate_pair_spirv_bytes;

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
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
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

typedef struct pair_kernel {
  const od_vulkan *vulkan;
  od_vulkan_shader *shader;
} pair_kernel;

static od_status create_pair(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  pair_kernel kernel = {.vulkan = od_node_extension(node, OD_VULKAN_EXTENSION, OD_VULKAN_REVISION)};
  if (!kernel.vulkan) return od_errorf(OD_UNIMPLEMENTED, "the device lacks " OD_VULKAN_EXTENSION);
  OD_TRY(kernel.vulkan->load_shader(node->stream, accumulate_pair_spirv,
                                    accumulate_pair_spirv_bytes, BINDING_COUNT, &kernel.shader));
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

static od_status compute_pair(void *state, od_compute *call) {
  const pair_kernel *kernel = state;
  struct {
    uint32_t strides[BINDING_COUNT], count, has_x;
    float step;
  } arguments = {.count = (uint32_t)call->inputs[0]->count,
                 .has_x = call->inputs[2] != NULL,
                 .step = *(const float *)call->inputs[3]->data};
  od_vulkan_binding bindings[BINDING_COUNT];
  for (int i = 0; i < BINDING_COUNT; i++) {
    bindings[i] = od_vulkan_bind(kernel->vulkan, call->stream, call->inputs[i], i < 2);
    if (call->inputs[i]) arguments.strides[i] = (uint32_t)call->inputs[i]->strides[0];
  }
  const od_vulkan_dispatch dispatch = {
      .struct_size = sizeof dispatch,
      .group_counts = {(arguments.count + GROUP_SIZE - 1) / GROUP_SIZE, 1, 1},
      .shader = kernel->shader,
      .bindings = bindings,
      .push_constants = &arguments,
      .push_bytes = sizeof arguments};
  return kernel->vulkan->dispatch(call->stream, &dispatch);
}

OD_OP(
    "AccumulatePair",
    "(a: mut float32[n], b: mut float32[n], x: optional float32[n], step: float32[]) -> ()",
    .doc = "Adds `step` to `a`, and subtracts it from `b`. Then adds `x` to both, if it is given.");
OD_KERNEL("AccumulatePair", OD_DEVICE_VULKAN, "", OD_PRIORITY_DEFAULT, .compute = compute_pair,
          .create = create_pair, .destroy = free, .flags = OD_KERNEL_STRIDED_DEVICE_INPUTS);

OD_PLUGIN("vulkan_third_party", "1.0.0");
