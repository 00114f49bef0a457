#include "core/graph/structural_ops.h"

#include "core/base/limits.h"
#include "core/registry/registrar.h"
#include "core/tensor/tensor.h"
#include "opdock/plugin.h"

static od_status declared_shape(void *user_data, od_node *node) {
  (void)user_data;
  const od_shape declared = od_node_attr(node, "shape", OD_ATTR_SHAPE)->value.shape;
  const od_shape fallback = node->input_count ? od_node_input_shape(node, 0) : declared;
  if (!od_shapes_compatible(fallback, declared)) {
    return od_errorf(OD_INVALID_ARGUMENT, "the default has shape %s, but the declared shape is %s",
                     od_shape_format(fallback).text, od_shape_format(declared).text);
  }
  return od_node_set_output_shape(node, 0, declared);
}

static od_status constant_shape(void *user_data, od_node *node) {
  (void)user_data;
  const od_tensor *value = od_node_attr(node, "value", OD_ATTR_TENSOR)->value.tensor;
  if (value->dtype != node->output_dtypes[0]) {
    return od_errorf(OD_INVALID_ARGUMENT, "the value is %s, but `dtype` is %s",
                     od_dtype_name(value->dtype), od_dtype_name(node->output_dtypes[0]));
  }
  return od_node_set_output_shape(node, 0, od_tensor_shape(value));
}

static od_status switch_shape(void *user_data, od_node *node) {
  const od_shape predicate = od_node_input_shape(node, 1);
  if (predicate.rank <= 0) return od_shape_like_first_input(user_data, node);
  return od_errorf(OD_INVALID_ARGUMENT, "pred must be a scalar, but has shape %s",
                   od_shape_format(predicate).text);
}

static od_status merge_shape(void *user_data, od_node *node) {
  (void)user_data;
  int64_t dims[MAX_RANK];
  od_shape common = od_node_input_shape(node, 0);
  for (int64_t i = 1; i < node->input_count; i++) {
    common = shape_in_common(common, od_node_input_shape(node, i), dims);
  }
  OD_TRY(od_node_set_output_shape(node, 0, common));
  return od_node_set_output_shape(node, 1, od_shape_of(0, NULL));
}

// Gives the shapes in the `output_shapes` attribute, for hosts that ask. The planner uses the
// shapes of the functions' own results instead.
static od_status listed_shapes(void *user_data, od_node *node) {
  (void)user_data;
  const od_attr *shapes = od_node_list(node, "output_shapes", OD_ATTR_SHAPE);
  for (int64_t i = 0; shapes->count == node->output_count && i < shapes->count; i++) {
    OD_TRY(od_node_set_output_shape(node, i, shapes->value.shapes[i]));
  }
  return OD_OK;
}

#define PASSES_DATA_ON "(data: T; T: type) -> (output: T)"
#define CALL_SIGNATURE                                                                         \
  "(args: Tin; Tin: list(type) >= 0, Tout: list(type) >= 0, f: function, config: string = ''," \
  " config_proto: string = '', executor_type: string = '') -> (output: Tout)"
#define IF_SIGNATURE                                                                    \
  "(cond: Tcond, input: Tin; Tcond: type, Tin: list(type) >= 0, Tout: list(type) >= 0," \
  " then_branch: function, else_branch: function, output_shapes: list(shape) = [])"     \
  " -> (output: Tout)"
#define CASE_SIGNATURE                                                             \
  "(branch_index: int32, input: Tin; Tin: list(type) >= 0, Tout: list(type) >= 0," \
  " branches: list(function) >= 1, output_shapes: list(shape) = []) -> (output: Tout)"
#define WHILE_SIGNATURE                                            \
  "(input: T; T: list(type) >= 0, cond: function, body: function," \
  " output_shapes: list(shape) = [], parallel_iterations: int = 10) -> (output: T)"

static const struct {
  op_role role;
  uint32_t flags;
  const char *name;
  const char *signature;
  od_shape_fn shape;
  const char *doc;
} structural_ops[] = {
    {ROLE_PLACEHOLDER, 0, "Placeholder", "(; dtype: type, shape: shape = [*]) -> (output: dtype)",
     declared_shape, "An input of a graph, which must be fed."},
    {ROLE_PLACEHOLDER_WITH_DEFAULT, 0, "PlaceholderWithDefault",
     "(input: dtype; dtype: type, shape: shape) -> (output: dtype)", declared_shape,
     "An input of a graph that passes `input` on unless it is fed."},
    {ROLE_CONST, 0, "Const", "(; value: tensor, dtype: type) -> (output: dtype)", constant_shape,
     "A constant tensor in a graph."},
    {ROLE_NO_OP, 0, "NoOp", "() -> ()", NULL, "Does nothing; it only joins control edges."},
    {ROLE_CONTROL_TRIGGER, 0, "ControlTrigger", "() -> ()", NULL,
     "A NoOp that runs even after operations on a branch that was not taken."},
    {ROLE_SWITCH, 0, "Switch",
     "(data: T, pred: bool; T: type) -> (output_false: T, output_true: T)", switch_shape,
     "Passes `data` to one output. What depends on the other does not run."},
    {ROLE_MERGE, 0, "Merge",
     "(inputs: N * T; T: type, N: int >= 1) -> (output: T, value_index: int32)", merge_shape,
     "Gives the first input that has a value, and its index."},
    {ROLE_ENTER, 0, "Enter",
     "(data: T; T: type, frame_name: string, is_constant: bool = false, parallel_iterations: int = "
     "10) -> (output: T)",
     od_shape_like_first_input, "Passes `data` into the first iteration of a loop, or into each."},
    {ROLE_EXIT, 0, "Exit", PASSES_DATA_ON, od_shape_like_first_input,
     "Passes `data` out of a loop."},
    {ROLE_NEXT_ITERATION, 0, "NextIteration", PASSES_DATA_ON, od_shape_like_first_input,
     "Passes `data` to a Merge in the loop's next iteration."},
    {ROLE_LOOP_COND, 0, "LoopCond", "(input: bool) -> (output: bool)", od_shape_like_first_input,
     "Marks the condition of a loop."},
    {ROLE_CALL, 0, "PartitionedCall", CALL_SIGNATURE, NULL, "Calls a function of the graph."},
    {ROLE_CALL, OD_OP_STATEFUL, "StatefulPartitionedCall", CALL_SIGNATURE, NULL,
     "Calls a function of the graph that has effects."},
    {ROLE_IF, 0, "StatelessIf", IF_SIGNATURE, listed_shapes, "Calls one of two functions."},
    {ROLE_IF, OD_OP_STATEFUL, "If", IF_SIGNATURE, listed_shapes,
     "Calls one of two functions that have effects."},
    {ROLE_CASE, 0, "StatelessCase", CASE_SIGNATURE, listed_shapes,
     "Calls the function at an index, or the last if there is none."},
    {ROLE_CASE, OD_OP_STATEFUL, "Case", CASE_SIGNATURE, listed_shapes,
     "A StatelessCase whose functions have effects."},
    {ROLE_WHILE, 0, "StatelessWhile", WHILE_SIGNATURE, listed_shapes,
     "Passes the inputs through `body` for as long as `cond` holds."},
    {ROLE_WHILE, OD_OP_STATEFUL, "While", WHILE_SIGNATURE, listed_shapes,
     "A StatelessWhile whose functions have effects."},
};

od_status register_structural_ops(plugin *core, registry *target) {
  registration collected = registrar_begin(core, NULL);
  od_status status = OD_OK;
  for (size_t i = 0; !status && i < sizeof structural_ops / sizeof *structural_ops; i++) {
    const od_op_def def = {.struct_size = sizeof def,
                           .name = structural_ops[i].name,
                           .signature = structural_ops[i].signature,
                           .shape = structural_ops[i].shape,
                           .doc = structural_ops[i].doc,
                           .flags = structural_ops[i].flags};
    status = host_register_op(&collected.visible, &def);
    if (!status) ((op *)collected.ops.items[i])->role = structural_ops[i].role;
  }
  return registrar_end(&collected, target, status);
}
