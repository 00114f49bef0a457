// Gather and GatherV2.
#include "plugins/vulkan/ops/launch.h"

static od_status read_gather(od_node *node, vulkan_kernel *kernel) {
  OD_TRY(gpu_gather_read(node, &kernel->gather));
  kernel->fault = kernel->gather.fault;
  return OD_OK;
}

static od_status compute_gather(void *state, od_compute *call) {
  vulkan_kernel *kernel = state;
  const od_tensor *params = call->inputs[0], *indices = call->inputs[1];
  od_gather gather;
  OD_TRY(gpu_gather_plan(&kernel->gather, call, &gather));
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

#define GATHER(op, constraints, ...) \
  VULKAN_KERNEL(#op, constraints, 0, read_gather, .compute = compute_gather, __VA_ARGS__)
GPU_GATHER_OPS(GATHER, NUMBERS_AND_BOOL, ", Tindices: index");
