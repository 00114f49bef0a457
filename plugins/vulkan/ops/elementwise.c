// Kernels whose results depend on one element of each input. kernels/elementwise.comp has the
// formulas, under the OP_ names that the rows give.
#include "plugins/vulkan/ops/elementwise.h"

#include "opdock/sdk/broadcast.h"
#include "plugins/vulkan/ops/nest.h"

od_status run_elementwise(vulkan_kernel *kernel, od_compute *call, const elementwise_step *step) {
  if (step->result->count == 0) return OD_OK;
  od_shape shapes[OD_LOOPS_OPERANDS];
  int count = 0;
  for (; count < OD_LOOPS_OPERANDS && step->operands[count]; count++) {
    shapes[count] =
        step->shapes[count] ? *step->shapes[count] : od_tensor_shape(step->operands[count]);
  }
  od_loops loops;
  od_broadcast_plan(shapes, count, od_tensor_shape(step->result), &loops);
  nest_walk walk;
  nest_begin(&walk, &loops, NEST_AXES, 0, 0);
  walk.constants.fault = kernel->fault;
  walk.constants.alpha = step->alpha;
  walk.constants.beta = step->beta;
  const launch work = {.shader = SHADER_ELEMENTWISE,
                       .operation = step->operation,
                       .input_dtype = (count ? step->operands[0] : step->result)->dtype,
                       .variant = walk.rank,
                       .result = step->result,
                       .operands = {step->operands[0], step->operands[1], step->operands[2]},
                       PUSH(walk.constants)};
  while (nest_next(&walk)) OD_TRY(launch_groups(kernel, call, &work, nest_group_count(&walk)));
  return OD_OK;
}

static od_status compute_elementwise(void *state, od_compute *call) {
  vulkan_kernel *kernel = state;
  const elementwise_step step = {
      .operation = kernel->operation,
      .result = call->outputs[0],
      .operands = {call->inputs[0], call->input_count > 1 ? call->inputs[1] : NULL},
      .alpha = kernel->alpha};
  return run_elementwise(kernel, call, &step);
}

#define ELEMENTWISE(op, constraints, operation, reusable_inputs)                  \
  VULKAN_KERNEL(op, constraints, operation, NULL, .compute = compute_elementwise, \
                .in_place = reusable_inputs)

ELEMENTWISE("Abs", "T: " NUMBERS, OP_ABS, "x");
ELEMENTWISE("Add", "T: " NUMBERS, OP_ADD, "x, y");
ELEMENTWISE("AddV2", "T: " NUMBERS, OP_ADD, "x, y");
ELEMENTWISE("Cast", "SrcT: " ANY_DTYPE ", DstT: " ANY_DTYPE, OP_CAST, NULL);
ELEMENTWISE("Ceil", "T: float32", OP_CEIL, "x");
ELEMENTWISE("Cos", "T: float32", OP_COS, "x");
ELEMENTWISE("DivNoNan", "T: float32", OP_DIV_NO_NAN, "x, y");
ELEMENTWISE("Elu", "T: float32", OP_ELU, "features");
ELEMENTWISE("Erf", "T: float32", OP_ERF, "x");
ELEMENTWISE("Exp", "T: float32", OP_EXP, "x");
ELEMENTWISE("Floor", "T: float32", OP_FLOOR, "x");
ELEMENTWISE("Greater", "T: " NUMBERS, OP_GREATER, NULL);
ELEMENTWISE("GreaterEqual", "T: " NUMBERS, OP_GREATER_EQUAL, NULL);
ELEMENTWISE("IsFinite", "T: float32", OP_IS_FINITE, NULL);
ELEMENTWISE("IsInf", "T: float32", OP_IS_INF, NULL);
ELEMENTWISE("IsNan", "T: float32", OP_IS_NAN, NULL);
ELEMENTWISE("Less", "T: " NUMBERS, OP_LESS, NULL);
ELEMENTWISE("LessEqual", "T: " NUMBERS, OP_LESS_EQUAL, NULL);
ELEMENTWISE("Log", "T: float32", OP_LOG, "x");
ELEMENTWISE("Log1p", "T: float32", OP_LOG1P, "x");
ELEMENTWISE("LogicalAnd", "", OP_LOGICAL_AND, "x, y");
ELEMENTWISE("LogicalNot", "", OP_LOGICAL_NOT, "x");
ELEMENTWISE("LogicalOr", "", OP_LOGICAL_OR, "x, y");
ELEMENTWISE("Maximum", "T: " NUMBERS, OP_MAXIMUM, "x, y");
ELEMENTWISE("Minimum", "T: " NUMBERS, OP_MINIMUM, "x, y");
ELEMENTWISE("Mul", "T: " NUMBERS, OP_MUL, "x, y");
ELEMENTWISE("Neg", "T: " NUMBERS, OP_NEG, "x");
ELEMENTWISE("Relu", "T: " NUMBERS, OP_RELU, "features");
ELEMENTWISE("Relu6", "T: " NUMBERS, OP_RELU6, "features");
ELEMENTWISE("Round", "T: " NUMBERS, OP_ROUND, "x");
ELEMENTWISE("Rsqrt", "T: float32", OP_RSQRT, "x");
ELEMENTWISE("Selu", "T: float32", OP_SELU, "features");
ELEMENTWISE("Sigmoid", "T: float32", OP_SIGMOID, "x");
ELEMENTWISE("Sign", "T: " NUMBERS, OP_SIGN, "x");
ELEMENTWISE("Sin", "T: float32", OP_SIN, "x");
ELEMENTWISE("Softplus", "T: float32", OP_SOFTPLUS, "features");
ELEMENTWISE("Softsign", "T: float32", OP_SOFTSIGN, "features");
ELEMENTWISE("Sqrt", "T: float32", OP_SQRT, "x");
ELEMENTWISE("Square", "T: " NUMBERS, OP_SQUARE, "x");
ELEMENTWISE("SquaredDifference", "T: " NUMBERS, OP_SQUARED_DIFFERENCE, "x, y");
ELEMENTWISE("Sub", "T: " NUMBERS, OP_SUB, "x, y");
ELEMENTWISE("Tanh", "T: float32", OP_TANH, "x");

static od_status read_alpha(od_node *node, vulkan_kernel *kernel) {
  kernel->alpha = (float)od_node_float(node, "alpha");
  return OD_OK;
}

VULKAN_KERNEL("LeakyRelu", "T: float32", OP_LEAKY_RELU, read_alpha, .compute = compute_elementwise,
              .in_place = "features");

static od_status declare_integer_fault(od_node *node, vulkan_kernel *kernel) {
  if (node->input_dtypes[0] == OD_FLOAT32) return OD_OK;
  const char *message = kernel->operation == OP_POW
                            ? "an integer cannot be raised to a negative power"
                            : "integer division by zero";
  return od_node_declare_fault(node, OD_INVALID_ARGUMENT, message, &kernel->fault);
}

VULKAN_KERNEL("Pow", "T: " NUMBERS, OP_POW, declare_integer_fault, .compute = compute_elementwise,
              .in_place = "x, y");
VULKAN_KERNEL("RealDiv", "T: " NUMBERS, OP_DIV, declare_integer_fault,
              .compute = compute_elementwise, .in_place = "x, y");
VULKAN_KERNEL("Reciprocal", "T: " NUMBERS, OP_RECIPROCAL, declare_integer_fault,
              .compute = compute_elementwise, .in_place = "x");

static od_status compute_ones(void *kernel, od_compute *call) {
  return run_elementwise(kernel, call,
                         &(elementwise_step){.operation = OP_ONE, .result = call->outputs[0]});
}

VULKAN_KERNEL("OnesLike", "T: " ANY_DTYPE, OP_ONE, NULL, .compute = compute_ones);

// A scalar result from larger inputs says that they do not broadcast, which the node allows.
static od_status compute_equality(void *state, od_compute *call) {
  vulkan_kernel *kernel = state;
  if (call->outputs[0]->rank > 0 || call->inputs[0]->rank == 0)
    return compute_elementwise(kernel, call);
  if (kernel->operation == OP_NOT_EQUAL) return compute_ones(kernel, call);
  return kernel->vulkan->zero(call->stream, call->outputs[0]->span);
}

VULKAN_KERNEL("Equal", "T: " ANY_DTYPE, OP_EQUAL, NULL, .compute = compute_equality);
VULKAN_KERNEL("NotEqual", "T: " ANY_DTYPE, OP_NOT_EQUAL, NULL, .compute = compute_equality);

static od_status compute_add_n(void *state, od_compute *call) {
  vulkan_kernel *kernel = state;
  const od_tensor *sum = call->outputs[0];
  if (call->input_count == 1)
    return kernel->vulkan->copy(call->stream, sum->span, call->inputs[0]->span);
  for (int64_t i = 1; i < call->input_count; i++) {
    const elementwise_step step = {.operation = OP_ADD,
                                   .result = sum,
                                   .operands = {i == 1 ? call->inputs[0] : sum, call->inputs[i]}};
    OD_TRY(run_elementwise(kernel, call, &step));
  }
  return OD_OK;
}

VULKAN_KERNEL("AddN", "T: " NUMBERS, OP_ADD, NULL, .compute = compute_add_n);

static od_status read_data_format(od_node *node, vulkan_kernel *kernel) {
  kernel->channels_first = od_node_channels_first(node);
  return OD_OK;
}

static od_status compute_bias_add(void *state, od_compute *call) {
  vulkan_kernel *kernel = state;
  const od_tensor *value = call->inputs[0], *bias = call->inputs[1];
  od_dims storage;
  const od_shape aligned = od_broadcast_along_axis(
      bias->count, kernel->channels_first ? 1 : value->rank - 1, value->rank, &storage);
  const elementwise_step step = {.operation = OP_ADD,
                                 .result = call->outputs[0],
                                 .operands = {value, bias},
                                 .shapes = {NULL, &aligned}};
  return run_elementwise(kernel, call, &step);
}

VULKAN_KERNEL("BiasAdd", "T: " NUMBERS, OP_ADD, read_data_format, .compute = compute_bias_add,
              .in_place = "value");

static od_status select_by(vulkan_kernel *kernel, od_compute *call, od_shape condition) {
  const elementwise_step step = {.operation = OP_SELECT,
                                 .result = call->outputs[0],
                                 .operands = {call->inputs[1], call->inputs[2], call->inputs[0]},
                                 .shapes = {NULL, NULL, &condition}};
  return run_elementwise(kernel, call, &step);
}

static od_status compute_select(void *kernel, od_compute *call) {
  od_dims storage;
  return select_by(kernel, call,
                   od_broadcast_select_condition(od_tensor_shape(call->inputs[0]),
                                                 call->outputs[0]->rank, &storage));
}

static od_status compute_select_v2(void *kernel, od_compute *call) {
  return select_by(kernel, call, od_tensor_shape(call->inputs[0]));
}

VULKAN_KERNEL("Select", "T: " ANY_DTYPE, OP_SELECT, NULL, .compute = compute_select,
              .in_place = "t, e");
VULKAN_KERNEL("SelectV2", "T: " ANY_DTYPE, OP_SELECT, NULL, .compute = compute_select_v2,
              .in_place = "t, e");
