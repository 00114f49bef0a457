// Launches my_plugin.cu. It needs none of CUDA's headers or libraries.
#include <opdock/cuda.h>
#include <opdock/plugin.h>
#include <opdock/sdk/embed.h>
#include <opdock/sdk/state.h>

OD_EMBED(fatbin, "my_plugin.fatbin");

enum { BLOCK_SIZE = 256, MAX_BLOCKS = 4096 };

typedef struct cuda_kernel {
  const od_cuda *cuda;
  od_cuda_function *function;
  float factor;
} cuda_kernel;

static od_status create(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  cuda_kernel self = {.cuda = od_node_extension(node, OD_CUDA_EXTENSION, OD_CUDA_REVISION),
                      .factor = (float)od_node_float(node, "factor")};
  if (!self.cuda) return od_errorf(OD_UNIMPLEMENTED, "the device lacks " OD_CUDA_EXTENSION);
  od_cuda_module *module;
  OD_TRY(self.cuda->load_module(node->stream, fatbin, fatbin_bytes, &module));
  OD_TRY(self.cuda->find_function(node->stream, module, "scale_elements", &self.function));
  return od_kernel_from_state(&self, sizeof self, out_kernel);
}

static od_status compute(void *kernel, od_compute *call) {
  cuda_kernel *self = kernel;
  void *x = self->cuda->address(call->inputs[0]->span);
  void *y = self->cuda->address(call->outputs[0]->span);
  int64_t count = call->inputs[0]->count;
  const int64_t blocks = (count + BLOCK_SIZE - 1) / BLOCK_SIZE;
  const od_cuda_launch launch = {
      .struct_size = sizeof launch,
      .grid = {blocks < MAX_BLOCKS ? (uint32_t)blocks : MAX_BLOCKS, 1, 1},
      .block = {BLOCK_SIZE, 1, 1},
      .arguments = (void *[]){&x, &y, &count, &self->factor}};
  return self->cuda->launch(call->stream, self->function, &launch);
}

OD_KERNEL("MyPlugin", "cuda", "", OD_PRIORITY_DEFAULT, .compute = compute, .create = create,
          .destroy = free);
