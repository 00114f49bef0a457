// Kernels that sample images on another grid.
#include "plugins/vulkan/ops/elementwise.h"

static od_status read_resize_mode(od_node *node, vulkan_kernel *kernel) {
  return od_resize_mode_read(node, &kernel->resize_mode);
}

static od_status compute_resize(void *state, od_compute *call) {
  vulkan_kernel *kernel = state;
  const od_tensor *images = call->inputs[0], *result = call->outputs[0];
  const int64_t *from = images->dims, *to = result->dims;
  if (kernel->operation == RESIZE_BILINEAR && from[1] == to[1] && from[2] == to[2]) {
    // Blending would lose infinities.
    const elementwise_step cast = {.formula = FORMULA_Cast, .result = result, .operands = {images}};
    return run_elementwise(kernel, call, &cast);
  }
  const od_resize_axis down = od_resize_axis_make(kernel->resize_mode, from[1], to[1]);
  const od_resize_axis across = od_resize_axis_make(kernel->resize_mode, from[2], to[2]);
  const struct {
    uint32_t input_size[2], output_size[2];
    float scale[2], offset;
    uint32_t rounds, channels, count;
  } constants = {.input_size = {(uint32_t)from[1], (uint32_t)from[2]},
                 .output_size = {(uint32_t)to[1], (uint32_t)to[2]},
                 .scale = {down.scale, across.scale},
                 .offset = down.offset,
                 .rounds = kernel->resize_mode == OD_RESIZE_ALIGN_CORNERS,
                 .channels = (uint32_t)to[3],
                 .count = (uint32_t)result->count};
  const launch work = {.shader = SHADER_RESIZE,
                       .operation = kernel->operation,
                       .input_dtype = images->dtype,
                       .result = result,
                       .operands = {images},
                       PUSH(constants)};
  return launch_for_each_element(kernel, call, &work);
}

enum {
  OPERATION_ResizeBilinear = RESIZE_BILINEAR,
  OPERATION_ResizeNearestNeighbor = RESIZE_NEAREST
};

#define RESIZE(op, constraints, ...)                                                           \
  VULKAN_KERNEL(#op, constraints, OPERATION_##op, read_resize_mode, .compute = compute_resize, \
                __VA_ARGS__)
GPU_RESIZE_OPS(RESIZE);
