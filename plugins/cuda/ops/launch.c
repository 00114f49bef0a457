#include "plugins/cuda/ops/launch.h"

#include <inttypes.h>

static od_status require_count(int64_t count) {
  if (count <= INT32_MAX) return OD_OK;
  return od_errorf(OD_UNIMPLEMENTED,
                   "a tensor has %" PRId64 " elements, but the CUDA kernels take at most %d", count,
                   INT32_MAX);
}

static od_status require_shape(od_shape shape) {
  int64_t count;
  OD_TRY(od_shape_count(shape, &count));
  return require_count(count);
}

// A misaligned access would lose the device. A span's handle is aligned, so its offset decides.
static od_status require_tensor(const od_tensor *tensor) {
  if (!tensor) return OD_OK;
  if (tensor->span.offset & (od_dtype_bytes(tensor->dtype, 1) - 1)) {
    return od_errorf(OD_INVALID_ARGUMENT, "a tensor is not aligned to its %s elements",
                     od_dtype_name(tensor->dtype));
  }
  return require_count(tensor->count);
}

od_status require_indexable(const od_compute *call) {
  for (int64_t i = 0; i < call->input_count; i++) OD_TRY(require_tensor(call->inputs[i]));
  for (int64_t i = 0; i < call->output_count; i++) OD_TRY(require_tensor(call->outputs[i]));
  return OD_OK;
}

od_status module_load(od_node *node, const void *image, uint64_t bytes, gpu_module *out) {
  for (int64_t i = 0; i < node->input_count; i++)
    OD_TRY(require_shape(od_node_input_shape(node, i)));
  for (int64_t i = 0; i < node->output_count; i++)
    OD_TRY(require_shape(od_node_output_shape(node, i)));
  out->stream = node->stream;
  out->cuda = od_node_extension(node, OD_CUDA_EXTENSION, OD_CUDA_REVISION);
  if (!out->cuda) return od_errorf(OD_UNIMPLEMENTED, "the device lacks " OD_CUDA_EXTENSION);
  return out->cuda->load_module(node->stream, image, bytes, &out->handle);
}

od_status module_find(const gpu_module *module, gpu_function *out, const char *format, ...) {
  char name[64];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(name, sizeof name, format, arguments);
  va_end(arguments);
  out->cuda = module->cuda;
  return module->cuda->find_function(module->stream, module->handle, name, &out->handle);
}

od_status function_load(od_node *node, const void *image, uint64_t bytes, const char *op,
                        od_dtype dtype, gpu_function *out) {
  gpu_module module;
  OD_TRY(module_load(node, image, bytes, &module));
  return module_find(&module, out, "%s_%s", op, od_dtype_name(dtype));
}

od_status launch_on_stream(gpu_function function, od_stream *stream, int64_t blocks, int64_t parts,
                           void *args) {
  if (blocks == 0) return OD_OK;
  const od_cuda_launch launch = {.struct_size = sizeof launch,
                                 .grid = {(uint32_t)blocks, (uint32_t)parts, 1},
                                 .block = {BLOCK_THREADS, 1, 1},
                                 .arguments = &args};
  return function.cuda->launch(stream, function.handle, &launch);
}

team_shape team_for(int64_t loads) {
  const uint32_t wanted = log2_up(divide_up(loads, REDUCE_LOADS_IN_FLIGHT));
  return (team_shape){.size_log2 = (uint32_t)min_int(wanted, BLOCK_THREADS_LOG2)};
}

// With m = 2^32 + multiplier, which is 2^(32 + shift) / value rounded up, n * m >> (32 + shift) is
// exact for every 32-bit n.
divisor divisor_of(int64_t value) {
  if (value <= 1) return (divisor){.value = (uint32_t)value};
  const uint32_t shift = log2_up(value);
  const uint64_t excess = ((uint64_t)1 << shift) - (uint64_t)value;
  return (divisor){(uint32_t)value, (uint32_t)((excess << 32) / (uint64_t)value + 1), shift};
}

od_status nest_from_loops(const od_loops *loops, nest *out) {
  if (loops->rank > NEST_MAX_RANK) {
    return od_errorf(OD_UNIMPLEMENTED,
                     "the op needs %" PRId64 " nested loops, but the CUDA kernels take at most %d",
                     loops->rank, NEST_MAX_RANK);
  }
  out->rank = (uint32_t)loops->rank;
  out->count = (uint32_t)loops->count;
  for (int64_t axis = 0; axis < loops->rank; axis++) {
    const int64_t from = loops->rank - 1 - axis;
    out->axes[axis].size = divisor_of(loops->dims[from]);
    for (int operand = 0; operand < NEST_OPERANDS; operand++) {
      out->axes[axis].strides[operand] = (int32_t)loops->strides[from][operand];
    }
  }
  return OD_OK;
}
