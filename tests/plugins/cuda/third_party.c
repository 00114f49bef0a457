// A separate plugin that adds kernels to the CUDA devices, with no set-up code and no CUDA header.
#include "opdock/cuda.h"
#include "opdock/plugin.h"
#include "opdock/sdk/state.h"

extern const uint64_t third_party_fatbin[];
extern const uint64_t third_party_fatbin_bytes;

typedef struct gpu_kernel {
  const od_cuda *cuda;
  od_cuda_function *function;
  uint32_t fault;
} gpu_kernel;

static od_status find(od_node *node, const char *name, gpu_kernel *out) {
  out->cuda = od_node_extension(node, OD_CUDA_EXTENSION, OD_CUDA_REVISION);
  if (!out->cuda) return od_errorf(OD_UNIMPLEMENTED, "the device lacks " OD_CUDA_EXTENSION);
  od_cuda_module *module;
  OD_TRY(
      out->cuda->load_module(node->stream, third_party_fatbin, third_party_fatbin_bytes, &module));
  return out->cuda->find_function(node->stream, module, name, &out->function);
}

static od_status create(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  gpu_kernel kernel = {0};
  OD_TRY(find(node, "checked_root", &kernel));
  OD_TRY(od_node_declare_fault(node, OD_OUT_OF_RANGE, "x is negative", &kernel.fault));
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

static od_status compute(void *kernel, od_compute *call) {
  gpu_kernel *self = kernel;
  void *x = self->cuda->address(call->inputs[0]->span);
  void *y = self->cuda->address(call->outputs[0]->span);
  int64_t count = call->inputs[0]->count;
  uint32_t *fault_word = self->cuda->fault_word(call->stream);
  const od_cuda_launch launch = {
      .struct_size = sizeof launch,
      .grid = {(uint32_t)self->cuda->multiprocessor_count, 1, 1},
      .block = {128, 1, 1},
      .arguments = (void *[]){&x, &y, &count, &fault_word, &self->fault}};
  return self->cuda->launch(call->stream, self->function, &launch);
}

OD_OP("CheckedRoot", "(x: float32) -> (y: float32)", .shape = od_shape_like_first_input,
      .doc = "The square root of each element; a negative one is an error.");
OD_KERNEL("CheckedRoot", "cuda", "", OD_PRIORITY_DEFAULT, .compute = compute, .create = create,
          .destroy = free);

static od_status create_pair(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  gpu_kernel kernel = {0};
  OD_TRY(find(node, "accumulate_pair", &kernel));
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

static od_status compute_pair(void *kernel, od_compute *call) {
  const gpu_kernel *self = kernel;
  const od_cuda *cuda = self->cuda;
  void *addresses[3];
  int64_t strides[3], count = call->inputs[0]->count;
  if (count == 0) return OD_OK;
  for (int i = 0; i < 3; i++) {
    addresses[i] = od_cuda_address(cuda, call->inputs[i]);
    strides[i] = call->inputs[i] ? call->inputs[i]->strides[0] : 0;
  }
  const od_cuda_launch launch = {
      .struct_size = sizeof launch,
      .grid = {(uint32_t)((count + 127) / 128), 1, 1},
      .block = {128, 1, 1},
      .arguments = (void *[]){&addresses[0], &strides[0], &addresses[1], &strides[1], &addresses[2],
                              &strides[2], call->inputs[3]->data, &count}};
  return cuda->launch(call->stream, self->function, &launch);
}

OD_OP(
    "AccumulatePair",
    "(a: mut float32[n], b: mut float32[n], x: optional float32[n], step: float32[]) -> ()",
    .doc = "Adds `step` to `a`, and subtracts it from `b`. Then adds `x` to both, if it is given.");
OD_KERNEL("AccumulatePair", "cuda", "", OD_PRIORITY_DEFAULT, .compute = compute_pair,
          .create = create_pair, .destroy = free, .flags = OD_KERNEL_STRIDED_DEVICE_INPUTS);

OD_PLUGIN("cuda_third_party", "1.0.0");
