// Kernels that pick slices by index. The indices stay on the device, so a bad one is a fault.
#include "opdock/sdk/gather.h"

#include "plugins/vulkan/ops/launch.h"

static od_status declare_bad_index(od_node *node, vulkan_kernel *kernel) {
  return od_node_declare_fault(
      node, OD_INVALID_ARGUMENT,
      "an element of indices is not in [0, N), where N is the size of the axis of params",
      &kernel->fault);
}

static od_status read_gather_v2(od_node *node, vulkan_kernel *kernel) {
  kernel->batch_dims = od_node_int(node, "batch_dims");
  return declare_bad_index(node, kernel);
}

static od_status compute_gather(void *state, od_compute *call) {
  vulkan_kernel *kernel = state;
  const od_tensor *params = call->inputs[0], *indices = call->inputs[1];
  const int64_t axis = call->input_count > 2 ? od_tensor_int(call->inputs[2], 0) : 0;
  od_gather gather;
  OD_TRY(od_gather_resolve(od_tensor_shape(params), od_tensor_shape(indices), axis,
                           kernel->batch_dims, &gather));
  const struct {
    uint32_t count, outer, limit, picks, inner, fault;
  } constants = {(uint32_t)call->outputs[0]->count,
                 (uint32_t)gather.outer,
                 (uint32_t)gather.limit,
                 (uint32_t)gather.picks,
                 (uint32_t)gather.inner,
                 kernel->fault};
  const launch work = {.shader = SHADER_GATHER,
                       .input_dtype = indices->dtype,
                       .result = call->outputs[0],
                       .operands = {params, indices},
                       PUSH(constants)};
  return launch_for_each_element(kernel, call, &work);
}

VULKAN_KERNEL("Gather", "Tparams: " ANY_DTYPE, 0, declare_bad_index, .compute = compute_gather);
VULKAN_KERNEL("GatherV2", "Tparams: " ANY_DTYPE ", Tindices: index", 0, read_gather_v2,
              .compute = compute_gather, .host_memory = "axis");
