#include "plugins/ffi/sizes.h"

void sizes_read_attrs(const binding *self, od_node *node, c_value *out_attrs) {
  for (int i = 0; i < self->c.count; i++) {
    const declaration *declared = &self->c.parameters[i];
    out_attrs[i].integer = 0;
    if (self->arguments[i].source != FROM_ATTR) continue;
    if (is_real(declared->dtype)) {
      out_attrs[i].real = od_node_float(node, declared->name.text);
    } else {
      out_attrs[i].integer = od_node_int(node, declared->name.text);
    }
  }
}

// The shape that a rule gives, as far as its sizes are known.
static od_status evaluate_shape(const binding *self, const shape_rule *rule, const op_sizes *sizes,
                                od_dims *out) {
  if (rule->rank == NAMED_SHAPE) {
    *out = sizes->shapes[rule->variable];
    return OD_OK;
  }
  out->rank = rule->rank;
  for (int axis = 0; axis < rule->rank; axis++) {
    quantity size;
    OD_TRY(expression_evaluate(&self->formulas, rule->dims[axis], sizes->variables, &size));
    if (size.is_known && size.value < 0) {
      return MISTAKE("axis %d would have the size %lld", axis, (long long)size.value);
    }
    out->dims[axis] = size.is_known ? size.value : OD_UNKNOWN_DIM;
  }
  return OD_OK;
}

// Takes the sizes that an input is the first to give. check_shape finds any disagreement.
static od_status learn_from(const binding *self, const shape_rule *rule, od_shape shape,
                            op_sizes *sizes) {
  if (rule->rank == NAMED_SHAPE) {
    od_dims *known = &sizes->shapes[rule->variable];
    if (!od_shapes_compatible(od_dims_shape(known), shape)) return OD_OK;
    OD_TRY(od_dims_merge(known, shape, "the shapes"));
    quantity *count = &sizes->variables[rule->variable];
    OD_TRY(od_shape_count(od_dims_shape(known), &count->value));
    count->is_known = count->value >= 0;
    return OD_OK;
  }
  for (int axis = 0; shape.rank == rule->rank && axis < rule->rank; axis++) {
    const int lone = expression_lone_variable(&self->formulas, rule->dims[axis]);
    if (lone < 0 || sizes->variables[lone].is_known) continue;
    sizes->variables[lone] = (quantity){shape.dims[axis] >= 0, shape.dims[axis]};
  }
  return OD_OK;
}

static od_status check_shape(const binding *self, const tensor_rule *tensor, od_shape shape,
                             const op_sizes *sizes) {
  const char *label = declaration_of(self, tensor)->name.text;
  od_dims needed;
  OD_TRY(od_status_prefix(evaluate_shape(self, &tensor->shape, sizes, &needed), "%s", label));
  if (od_shapes_compatible(od_dims_shape(&needed), shape)) return OD_OK;
  return MISTAKE("%s has the shape %s, but must have %s", label, od_shape_format(shape).text,
                 od_shape_format(od_dims_shape(&needed)).text);
}

static od_status resolve_scalar(const binding *self, int parameter, c_value attr, op_sizes *sizes) {
  const declaration *declared = &self->c.parameters[parameter];
  const argument *mapped = &self->arguments[parameter];
  c_value *out = &sizes->scalars[parameter];
  quantity number = {mapped->source == FROM_ATTR, attr.integer};
  out->integer = 0;
  if (mapped->source == FROM_REAL || (mapped->source == FROM_ATTR && is_real(declared->dtype))) {
    store_real(declared->dtype, mapped->source == FROM_REAL ? mapped->real : attr.real, out);
    return OD_OK;
  }
  if (mapped->source == FROM_EXPRESSION) {
    OD_TRY(od_status_prefix(
        expression_evaluate(&self->formulas, mapped->expression, sizes->variables, &number), "%s",
        declared->name.text));
  }
  return number.is_known ? store_integer(declared, number.value, out) : OD_OK;
}

od_status sizes_resolve(const binding *self, const c_value *attrs, const od_shape *inputs,
                        op_sizes *out) {
  for (int i = 0; i < self->formulas.variable_count; i++) {
    out->variables[i] = (quantity){false, 0};
    out->shapes[i].rank = OD_UNKNOWN_RANK;
  }
  for (int i = 0; i < self->c.count; i++) {
    const int index = self->arguments[i].variable;
    if (index >= 0) out->variables[index] = (quantity){true, attrs[i].integer};
  }
  for (int i = 0; i < self->input_count; i++) {
    OD_TRY(learn_from(self, &self->inputs[i].shape, inputs[i], out));
  }
  for (int i = 0; i < self->input_count; i++) {
    OD_TRY(check_shape(self, &self->inputs[i], inputs[i], out));
    const int output = self->arguments[self->inputs[i].parameter].output;
    if (output >= 0) OD_TRY(check_shape(self, &self->outputs[output], inputs[i], out));
  }
  for (int i = 0; i < self->c.count; i++) OD_TRY(resolve_scalar(self, i, attrs[i], out));
  return OD_OK;
}

od_status sizes_infer_shapes(void *user_data, od_node *node) {
  const binding *self = user_data;
  c_value attrs[MAX_PARAMETERS];
  od_shape inputs[MAX_PARAMETERS];
  op_sizes sizes;
  sizes_read_attrs(self, node, attrs);
  for (int i = 0; i < self->input_count; i++) inputs[i] = od_node_input_shape(node, i);
  OD_TRY(sizes_resolve(self, attrs, inputs, &sizes));
  for (int i = 0; i < self->output_count; i++) {
    od_dims shape;
    OD_TRY(od_status_prefix(evaluate_shape(self, &self->outputs[i].shape, &sizes, &shape), "%s",
                            declaration_of(self, &self->outputs[i])->name.text));
    OD_TRY(od_node_set_output_shape(node, i, od_dims_shape(&shape)));
  }
  return OD_OK;
}
