// The ops of kernels/unary.cu and kernels/binary.cu.
#include "opdock/sdk/broadcast.h"
#include "opdock/sdk/window.h"
#include "plugins/cuda/ops/map.h"

DECLARE_FATBIN(unary);
DECLARE_FATBIN(binary);

// A row's `user_data`, where it has any.
typedef struct map_row {
  const char *function;       // The op whose functions it uses, if not its own.
  const char *integer_fault;  // What the functions for integers may raise.
} map_row;

#define USES(op) \
  .user_data = &(map_row) { .function = op }
#define INTEGERS_RAISE(message) \
  .user_data = &(map_row) { .integer_fault = message }

typedef struct map_kernel {
  map_function map;
  bool channels_first;   // BiasAdd.
  map_function verdict;  // NotEqual: writes true for shapes that do not broadcast.
} map_kernel;

static od_status load_map(const map_row *row, od_node *node, const void *image, uint64_t bytes,
                          map_kernel *out) {
  const od_dtype dtype = node->input_dtypes[node->input_count - 1];
  const char *op = row && row->function ? row->function : node->op;
  *out = (map_kernel){0};
  OD_TRY(function_load(node, image, bytes, op, dtype, &out->map.function));
  if (!row || !row->integer_fault || dtype == OD_FLOAT32) return OD_OK;
  return od_node_declare_fault(node, OD_INVALID_ARGUMENT, row->integer_fault, &out->map.fault);
}

// Broadcasts the call's inputs, of which number `index` is taken to have `shape`.
static od_status map_with_shape(const map_kernel *self, od_compute *call, int index,
                                od_shape shape) {
  OD_TRY(require_indexable(call));
  od_shape shapes[NEST_OPERANDS];
  for (int i = 0; i < call->input_count; i++) shapes[i] = od_tensor_shape(call->inputs[i]);
  shapes[index] = shape;
  return map_launch(&self->map, call, (int)call->input_count, call->inputs, shapes);
}

static od_status compute_map(void *kernel, od_compute *call) {
  return map_with_shape(kernel, call, 0, od_tensor_shape(call->inputs[0]));
}

// ---- One input.

static od_status create_unary(void *user_data, od_node *node, void **out_kernel) {
  map_kernel kernel;
  OD_TRY(load_map(user_data, node, FATBIN(unary), &kernel));
  if (strcmp(node->op, "LeakyRelu") == 0) kernel.map.alpha = (float)od_node_float(node, "alpha");
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

#define UNARY(op, constraints, ...) \
  CUDA_KERNEL(op, constraints, create_unary, compute_map, .in_place = "x", __VA_ARGS__)
#define ACTIVATION(op, constraints) \
  CUDA_KERNEL(op, constraints, create_unary, compute_map, .in_place = "features")

UNARY("Abs", "T: " NUMBERS);
UNARY("Ceil", "T: float32");
UNARY("Cos", "T: float32");
UNARY("Erf", "T: float32");
UNARY("Exp", "T: float32");
UNARY("Floor", "T: float32");
UNARY("IsFinite", "T: float32");
UNARY("IsInf", "T: float32");
UNARY("IsNan", "T: float32");
UNARY("Log", "T: float32");
UNARY("Log1p", "T: float32");
UNARY("LogicalNot", "");
UNARY("Neg", "T: " NUMBERS);
UNARY("OnesLike", "T: " NUMBERS_AND_BOOL);
UNARY("Reciprocal", "T: " NUMBERS, INTEGERS_RAISE("integer division by zero"));
UNARY("Round", "T: " NUMBERS);
UNARY("Rsqrt", "T: float32");
UNARY("Sigmoid", "T: float32");
UNARY("Sign", "T: " NUMBERS);
UNARY("Sin", "T: float32");
UNARY("Sqrt", "T: float32");
UNARY("Square", "T: " NUMBERS);
UNARY("Tanh", "T: float32");

ACTIVATION("Elu", "T: float32");
ACTIVATION("LeakyRelu", "T: float32");
ACTIVATION("Relu", "T: " NUMBERS);
ACTIVATION("Relu6", "T: " NUMBERS);
ACTIVATION("Selu", "T: float32");
ACTIVATION("Softplus", "T: float32");
ACTIVATION("Softsign", "T: float32");

// Truncate makes no difference between these dtypes.
static od_status create_cast(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  char function[32];
  (void)snprintf(function, sizeof function, "Cast_to_%s", od_dtype_name(node->output_dtypes[0]));
  return create_unary(&(map_row){.function = function}, node, out_kernel);
}

CUDA_KERNEL("Cast", "SrcT: " NUMBERS_AND_BOOL ", DstT: " NUMBERS_AND_BOOL, create_cast, compute_map,
            .in_place = "x");

// ---- Several inputs.

static od_status create_binary(void *user_data, od_node *node, void **out_kernel) {
  map_kernel kernel;
  OD_TRY(load_map(user_data, node, FATBIN(binary), &kernel));
  if (strcmp(node->op, "BiasAdd") == 0) kernel.channels_first = od_node_channels_first(node);
  if (strcmp(node->op, "NotEqual") == 0 && !od_node_bool(node, "incompatible_shape_error")) {
    OD_TRY(function_load(node, FATBIN(unary), "OnesLike", OD_BOOL, &kernel.verdict.function));
  }
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

#define BINARY(op, constraints, ...) \
  CUDA_KERNEL(op, constraints, create_binary, compute_map, .in_place = "x, y", __VA_ARGS__)

BINARY("Add", "T: " NUMBERS, USES("AddV2"));
BINARY("AddV2", "T: " NUMBERS);
BINARY("DivNoNan", "T: float32");
BINARY("Greater", "T: " NUMBERS);
BINARY("GreaterEqual", "T: " NUMBERS);
BINARY("Less", "T: " NUMBERS);
BINARY("LessEqual", "T: " NUMBERS);
BINARY("LogicalAnd", "");
BINARY("LogicalOr", "");
BINARY("Maximum", "T: " NUMBERS);
BINARY("Minimum", "T: " NUMBERS);
BINARY("Mul", "T: " NUMBERS);
BINARY("Pow", "T: " NUMBERS, INTEGERS_RAISE("an integer cannot be raised to a negative power"));
BINARY("RealDiv", "T: " NUMBERS, INTEGERS_RAISE("integer division by zero"));
BINARY("SquaredDifference", "T: " NUMBERS);
BINARY("Sub", "T: " NUMBERS);

// A scalar result from inputs that are not scalars means that they do not broadcast, and that the
// node asked for a verdict rather than an error.
static od_status compute_equality(void *kernel, od_compute *call) {
  const map_kernel *self = kernel;
  const od_tensor *result = call->outputs[0];
  if (result->rank > 0 || call->inputs[0]->rank == 0) return compute_map(kernel, call);
  if (!self->verdict.function.handle) return call->host->tensor_zero(call->outputs[0]);
  const od_shape scalar = od_tensor_shape(result);
  return map_launch(&self->verdict, call, 1, &result, &scalar);
}

CUDA_KERNEL("Equal", "T: " NUMBERS_AND_BOOL, create_binary, compute_equality);
CUDA_KERNEL("NotEqual", "T: " NUMBERS_AND_BOOL, create_binary, compute_equality);

static od_status compute_add_n(void *kernel, od_compute *call) {
  const map_kernel *self = kernel;
  od_tensor *sum = call->outputs[0];
  OD_TRY(require_indexable(call));
  if (call->input_count == 1) {
    return call->host->tensor_copy_elements(sum, 0, call->inputs[0], 0, sum->count);
  }
  const od_shape shapes[] = {od_tensor_shape(sum), od_tensor_shape(sum)};
  for (int64_t i = 1; i < call->input_count; i++) {
    const od_tensor *terms[] = {i == 1 ? call->inputs[0] : sum, call->inputs[i]};
    OD_TRY(map_launch(&self->map, call, 2, terms, shapes));
  }
  return OD_OK;
}

CUDA_KERNEL("AddN", "T: " NUMBERS, create_binary, compute_add_n, USES("AddV2"));

static od_status compute_bias_add(void *kernel, od_compute *call) {
  const map_kernel *self = kernel;
  const int64_t rank = call->inputs[0]->rank, axis = self->channels_first ? 1 : rank - 1;
  od_dims aligned;
  return map_with_shape(self, call, 1,
                        od_broadcast_along_axis(call->inputs[1]->count, axis, rank, &aligned));
}

CUDA_KERNEL("BiasAdd", "T: " NUMBERS, create_binary, compute_bias_add, .in_place = "value",
            USES("AddV2"));

static od_status compute_select(void *kernel, od_compute *call) {
  od_dims aligned;
  return map_with_shape(kernel, call, 0,
                        od_broadcast_select_condition(od_tensor_shape(call->inputs[0]),
                                                      call->outputs[0]->rank, &aligned));
}

CUDA_KERNEL("Select", "T: " NUMBERS_AND_BOOL, create_binary, compute_select, .in_place = "t, e",
            USES("SelectV2"));
CUDA_KERNEL("SelectV2", "T: " NUMBERS_AND_BOOL, create_binary, compute_map, .in_place = "t, e");
