#include "core/graph/structural_ops.h"

#include "core/loader/registrar.h"
#include "opdock/plugin.h"

static od_status declared_shape(void *user_data, od_node *use) {
  (void)user_data;
  const od_shape declared = od_node_attr(use, "shape", OD_ATTR_SHAPE)->value.shape;
  const od_shape fallback = use->input_count ? od_node_input_shape(use, 0) : declared;
  if (!od_shapes_compatible(fallback, declared)) {
    return od_errorf(OD_INVALID_ARGUMENT, "the default has shape %s, but the declared shape is %s",
                     od_shape_format(fallback).text, od_shape_format(declared).text);
  }
  return od_node_set_output_shape(use, 0, declared);
}

static od_status constant_shape(void *user_data, od_node *use) {
  (void)user_data;
  const od_tensor *value = od_node_attr(use, "value", OD_ATTR_TENSOR)->value.tensor;
  if (value->dtype != use->output_dtypes[0]) {
    return od_errorf(OD_INVALID_ARGUMENT, "the value is %s, but `dtype` is %s",
                     od_dtype_name(value->dtype), od_dtype_name(use->output_dtypes[0]));
  }
  return od_node_set_output_shape(use, 0, od_tensor_shape(value));
}

static const struct {
  op_role role;
  const char *name;
  const char *signature;
  od_shape_fn shape;
  const char *doc;
} structural_ops[] = {
    {ROLE_PLACEHOLDER, "Placeholder", "(; dtype: type, shape: shape = [*]) -> (output: dtype)",
     declared_shape, "An input of a graph, which must be fed."},
    {ROLE_PLACEHOLDER_WITH_DEFAULT, "PlaceholderWithDefault",
     "(input: dtype; dtype: type, shape: shape) -> (output: dtype)", declared_shape,
     "An input of a graph that passes `input` on unless it is fed."},
    {ROLE_CONST, "Const", "(; value: tensor, dtype: type) -> (output: dtype)", constant_shape,
     "A constant tensor in a graph."},
    {ROLE_NO_OP, "NoOp", "() -> ()", NULL, "Does nothing; it only joins control edges."},
};

od_status register_structural_ops(plugin *core, registry *target) {
  registration collected = registrar_begin(core);
  od_status status = OD_OK;
  for (size_t i = 0; !status && i < sizeof structural_ops / sizeof *structural_ops; i++) {
    const od_op_def def = {.struct_size = sizeof def,
                           .name = structural_ops[i].name,
                           .signature = structural_ops[i].signature,
                           .shape = structural_ops[i].shape,
                           .doc = structural_ops[i].doc};
    status = host_register_op(&collected.visible, &def);
    if (!status) ((op *)collected.ops.items[i])->role = structural_ops[i].role;
  }
  return registrar_end(&collected, target, status);
}
