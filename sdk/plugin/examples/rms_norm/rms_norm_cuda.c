// Launches rms_norm.cu.
#include <opdock/cuda.h>
#include <opdock/plugin.h>
#include <opdock/sdk/embed.h>
#include <opdock/sdk/state.h>

OD_EMBED(fatbin, "rms_norm.fatbin");

enum { WARP_SIZE = 32, BLOCK_SIZE = 256, MAX_BLOCKS = 1 << 16 };

typedef struct cuda_norm {
  const od_cuda *cuda;
  od_cuda_function *function;
  float epsilon;
} cuda_norm;

static od_status create(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  cuda_norm norm = {.cuda = od_node_extension(node, OD_CUDA_EXTENSION, OD_CUDA_REVISION),
                    .epsilon = (float)od_node_float(node, "epsilon")};
  if (!norm.cuda) return od_errorf(OD_UNIMPLEMENTED, "the device lacks " OD_CUDA_EXTENSION);
  od_cuda_module *module;
  OD_TRY(norm.cuda->load_module(node->stream, fatbin, fatbin_bytes, &module));
  OD_TRY(norm.cuda->find_function(node->stream, module, "rms_norm_rows", &norm.function));
  return od_kernel_from_state(&norm, sizeof norm, out_kernel);
}

static od_status compute(void *kernel, od_compute *call) {
  cuda_norm *norm = kernel;
  void *x = norm->cuda->address(call->inputs[0]->span);
  void *gamma = norm->cuda->address(call->inputs[1]->span);
  void *y = norm->cuda->address(call->outputs[0]->span);
  int64_t width = call->inputs[1]->count, rows = call->inputs[0]->count / width;
  const od_cuda_launch launch = {
      .struct_size = sizeof launch,
      .grid = {rows < MAX_BLOCKS ? (uint32_t)rows : MAX_BLOCKS, 1, 1},
      .block = {width < BLOCK_SIZE ? WARP_SIZE : BLOCK_SIZE, 1, 1},
      .arguments = (void *[]){&x, &gamma, &y, &rows, &width, &norm->epsilon}};
  return norm->cuda->launch(call->stream, norm->function, &launch);
}

OD_KERNEL("RmsNorm", "cuda", "T: float32", OD_PRIORITY_DEFAULT, .compute = compute,
          .create = create, .destroy = free, .flags = OD_KERNEL_CAPTURABLE);
