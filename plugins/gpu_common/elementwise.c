#include "plugins/gpu_common/elementwise.h"

#include "opdock/sdk/broadcast.h"
#include "opdock/sdk/elements.h"
#include "opdock/sdk/window.h"

// The ops that need more than their formula applied to broadcast inputs.
static const struct {
  const char *op;
  gpu_elementwise_kind kind;
  const char *integer_fault;
} special_ops[] = {
    {"AddN", GPU_ADD_N, NULL},
    {"BiasAdd", GPU_BIAS_ADD, NULL},
    {"Equal", GPU_EQUAL, NULL},
    {"FloorDiv", GPU_BROADCAST, "integer division by zero"},
    {"FloorMod", GPU_BROADCAST, "integer division by zero"},
    {"NotEqual", GPU_NOT_EQUAL, NULL},
    {"Pow", GPU_BROADCAST, "an integer cannot be raised to a negative power"},
    {"RealDiv", GPU_BROADCAST, "integer division by zero"},
    {"Reciprocal", GPU_BROADCAST, "integer division by zero"},
    {"Select", GPU_SELECT, NULL},
};

static float read_alpha(od_node *node) {
  if (strcmp(node->op, "LeakyRelu") == 0) return (float)od_node_float(node, "alpha");
  if (strcmp(node->op, "Cast") == 0) return od_node_bool(node, "Truncate");
  if (strcmp(node->op, "std.Gelu") != 0) return 0;
  return strcmp(od_node_string(node, "approximate"), "tanh") == 0 ? 1 : 0;
}

od_status gpu_elementwise_read(od_node *node, gpu_elementwise *out) {
  *out = (gpu_elementwise){.kind = GPU_BROADCAST};
  const char *fault = NULL;
  for (size_t i = 0; i < sizeof special_ops / sizeof *special_ops; i++) {
    if (strcmp(node->op, special_ops[i].op) != 0) continue;
    out->kind = special_ops[i].kind;
    fault = special_ops[i].integer_fault;
  }
  out->alpha = read_alpha(node);
  out->channels_first = out->kind == GPU_BIAS_ADD && od_node_channels_first(node);
  out->may_write_ones =
      out->kind == GPU_NOT_EQUAL && !od_node_bool(node, "incompatible_shape_error");
  if (!fault || od_dtype_is_floating(node->input_dtypes[0])) return OD_OK;
  return od_node_declare_fault(node, OD_INVALID_ARGUMENT, fault, &out->fault);
}

static gpu_map_step step_over(const od_tensor *result, int64_t count,
                              const od_tensor *const *operands) {
  gpu_map_step step = {.result = result, .operand_count = (int)count};
  for (int64_t i = 0; i < count; i++) {
    step.operands[i] = operands[i];
    step.shapes[i] = od_tensor_shape(operands[i]);
  }
  return step;
}

static od_status add_n(od_compute *call, gpu_map_fn map, void *user_data) {
  od_tensor *sum = call->outputs[0];
  if (call->input_count == 1) {
    return call->host->tensor_copy_elements(sum, 0, call->inputs[0], 0, sum->count);
  }
  for (int64_t i = 1; i < call->input_count; i++) {
    const od_tensor *terms[] = {i == 1 ? call->inputs[0] : sum, call->inputs[i]};
    const gpu_map_step step = step_over(sum, 2, terms);
    OD_TRY(map(user_data, call, &step));
  }
  return OD_OK;
}

od_status gpu_elementwise_run(const gpu_elementwise *op, od_compute *call, gpu_map_fn map,
                              void *user_data) {
  if (op->kind == GPU_ADD_N) return add_n(call, map, user_data);
  const od_tensor *result = call->outputs[0];
  gpu_map_step step = step_over(result, call->input_count, call->inputs);
  // With incompatible_shape_error off, shapes that do not broadcast give a scalar: they are
  // unequal.
  const bool is_mismatch = result->rank == 0 && call->inputs[0]->rank > 0;
  od_dims storage;
  if (op->kind == GPU_EQUAL && is_mismatch) return call->host->tensor_zero(call->outputs[0]);
  if (op->kind == GPU_NOT_EQUAL && is_mismatch) {
    step = step_over(result, 1, &result);
    step.writes_ones = true;
  } else if (op->kind == GPU_BIAS_ADD) {
    const int64_t axis = op->channels_first ? 1 : result->rank - 1;
    step.shapes[1] = od_broadcast_along_axis(call->inputs[1]->count, axis, result->rank, &storage);
  } else if (op->kind == GPU_SELECT) {
    step.shapes[0] = od_broadcast_select_condition(step.shapes[0], result->rank, &storage);
  }
  return map(user_data, call, &step);
}
