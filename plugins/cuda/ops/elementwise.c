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

// `user_data` is the name of the formula.
static od_status create_elementwise(void *user_data, od_node *node, void **out_kernel) {
  const char *formula = user_data;
  char cast[32];
  if (strcmp(formula, "Cast") == 0) {
    (void)snprintf(cast, sizeof cast, "Cast_to_%s", od_dtype_name(node->output_dtypes[0]));
    formula = cast;
  }
  elementwise_kernel kernel = {0};
  OD_TRY(gpu_elementwise_read(node, &kernel.op));
  kernel.formula = (map_function){.fault = kernel.op.fault, .alpha = kernel.op.alpha};
  const od_dtype dtype = node->input_dtypes[node->input_count - 1];
  gpu_function *function = &kernel.formula.function;
  OD_TRY(node->input_count == 1 && kernel.op.kind != GPU_ADD_N
             ? function_load(node, FATBIN(unary), formula, dtype, function)
             : function_load(node, FATBIN(binary), formula, dtype, function));
  if (kernel.op.may_write_ones) {
    OD_TRY(function_load(node, FATBIN(unary), "OnesLike", OD_BOOL, &kernel.ones.function));
  }
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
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

#define ALIAS(op, formula, constraints, ...)                                                    \
  CUDA_KERNEL(#op, constraints, create_elementwise, compute_elementwise, .user_data = #formula, \
              __VA_ARGS__)
#define ELEMENTWISE(op, constraints, ...) ALIAS(op, op, constraints, __VA_ARGS__)

GPU_UNARY_OPS(ELEMENTWISE);
GPU_BINARY_OPS(ELEMENTWISE);
GPU_TERNARY_OPS(ELEMENTWISE);
GPU_ELEMENTWISE_ALIASES(ALIAS);
