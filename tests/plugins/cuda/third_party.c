// A separate plugin that adds a kernel to the CUDA devices, with no set-up code and no CUDA header.
#include "opdock/cuda.h"
#include "opdock/plugin.h"

extern const uint64_t third_party_fatbin[];
extern const uint64_t third_party_fatbin_bytes;

typedef struct root_kernel {
  const od_cuda *cuda;
  od_cuda_function *function;
  uint32_t fault;
} root_kernel;

static od_status create(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  root_kernel kernel = {.cuda = od_node_extension(node, OD_CUDA_EXTENSION, OD_CUDA_REVISION)};
  if (!kernel.cuda) return od_errorf(OD_UNIMPLEMENTED, "the device lacks " OD_CUDA_EXTENSION);
  od_cuda_module *module;
  OD_TRY(kernel.cuda->load_module(node->stream, third_party_fatbin, third_party_fatbin_bytes,
                                  &module));
  OD_TRY(kernel.cuda->find_function(node->stream, module, "checked_root", &kernel.function));
  OD_TRY(od_node_declare_fault(node, OD_OUT_OF_RANGE, "x is negative", &kernel.fault));
  *out_kernel = malloc(sizeof kernel);
  if (!*out_kernel) return od_out_of_memory();
  memcpy(*out_kernel, &kernel, sizeof kernel);
  return OD_OK;
}

static od_status compute(void *kernel, od_compute *call) {
  root_kernel *self = kernel;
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
OD_PLUGIN("cuda_third_party", "1.0.0");
