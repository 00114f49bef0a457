// The ops of kernels/unary.cu and kernels/binary.cu.
#include "plugins/gpu_common/elementwise.h"

#include "plugins/cuda/ops/map.h"

DECLARE_FATBIN(unary);
DECLARE_FATBIN(binary);

typedef struct elementwise_kernel {
  gpu_elementwise op;
  map_function formula;
  map_function ones;  // Loaded only if the op may write ones.
} elementwise_kernel;

static od_status create_elementwise(od_node *node, const void *image, uint64_t bytes,
                                    const char *formula, void **out_kernel) {
  elementwise_kernel kernel = {0};
  OD_TRY(gpu_elementwise_read(node, &kernel.op));
  kernel.formula = (map_function){.fault = kernel.op.fault, .alpha = kernel.op.alpha};
  const od_dtype dtype = node->input_dtypes[node->input_count - 1];
  OD_TRY(function_load(node, image, bytes, formula, dtype, &kernel.formula.function));
  if (kernel.op.may_write_ones) {
    OD_TRY(function_load(node, FATBIN(unary), "OnesLike", OD_BOOL, &kernel.ones.function));
  }
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

// Here and in create_binary, `user_data` is the name of the formula.
static od_status create_unary(void *user_data, od_node *node, void **out_kernel) {
  const char *formula = user_data;
  char cast[32];
  if (strcmp(formula, "Cast") == 0) {  // Truncate makes no difference between these dtypes.
    (void)snprintf(cast, sizeof cast, "Cast_to_%s", od_dtype_name(node->output_dtypes[0]));
    formula = cast;
  }
  return create_elementwise(node, FATBIN(unary), formula, out_kernel);
}

static od_status create_binary(void *user_data, od_node *node, void **out_kernel) {
  return create_elementwise(node, FATBIN(binary), user_data, out_kernel);
}

static od_status launch_step(void *kernel, od_compute *call, const gpu_map_step *step) {
  const elementwise_kernel *self = kernel;
  return map_launch(step->writes_ones ? &self->ones : &self->formula, call, step->operand_count,
                    step->operands, step->shapes);
}

static od_status compute_elementwise(void *kernel, od_compute *call) {
  const elementwise_kernel *self = kernel;
  OD_TRY(require_indexable(call));
  return gpu_elementwise_run(&self->op, call, launch_step, kernel);
}

#define UNARY(op, constraints, ...) \
  CUDA_KERNEL(#op, constraints, create_unary, compute_elementwise, .user_data = #op, __VA_ARGS__)
#define ALIAS(op, formula, constraints, ...)                                               \
  CUDA_KERNEL(#op, constraints, create_binary, compute_elementwise, .user_data = #formula, \
              __VA_ARGS__)
#define BINARY(op, constraints, ...) ALIAS(op, op, constraints, __VA_ARGS__)

GPU_UNARY_OPS(UNARY);
GPU_BINARY_OPS(BINARY);
GPU_TERNARY_OPS(BINARY);
GPU_ELEMENTWISE_ALIASES(ALIAS);
