#include "sdk/frameworks/onnxruntime/provider/translate.h"

#include "opdock/tensor.h"
#include "sdk/frameworks/onnxruntime/provider/site.h"
#include "sdk/frameworks/onnxruntime/runtime.h"

// The most elements of a value that is remembered, and of an integer input that stays on the host.
enum { SMALL_COUNT = 64 };

typedef struct fact {
  const char *name;
  od_shape shape;
  const od_tensor *value;  // A small constant that a node makes, or the copy of an initializer.
} fact;

static bool is_plugin_op(const onnx_node *node) {
  return strcmp(node->domain, CUSTOM_OP_DOMAIN) == 0;
}

// Null if there is none. It may be for other versions of the op.
static const op_rule *rule_for(const onnx_node *node) {
  static const op_rule *const tables[] = {elementwise_rules, indexing_rules,  normalization_rules,
                                          padding_rules,     product_rules,   quantization_rules,
                                          reduction_rules,   reshaping_rules, resize_rules,
                                          transformer_rules, window_rules};
  if (is_plugin_op(node)) return &plugin_op_rule;
  const bool is_microsoft = strcmp(node->domain, "com.microsoft") == 0;
  if (!is_microsoft && *node->domain && strcmp(node->domain, "ai.onnx") != 0) return NULL;
  for (size_t i = 0; i < sizeof tables / sizeof(const op_rule *); i++) {
    for (const op_rule *rule = tables[i]; rule->op; rule++) {
      if (strcmp(rule->op, node->op) == 0 && is_microsoft == !!(rule->flags & RULE_MICROSOFT))
        return rule;
    }
  }
  return NULL;
}

static void find_paths_to_windows(onnx_graph *model) {
  for (int64_t i = model->node_count - 1; i >= 0; i--) {
    const onnx_node *node = &model->nodes[i];
    const op_rule *rule = rule_for(node);
    const uint32_t flags = rule ? rule->flags : 0;
    bool reaches = flags & RULE_WINDOW;
    for (int64_t k = 0; flags & (RULE_ELEMENTWISE | RULE_ANY_LAYOUT) && k < node->output_count; k++)
      reaches |= node->outputs[k] && node->outputs[k]->reaches_window;
    for (int64_t k = 0; reaches && k < node->input_count; k++) {
      if (node->inputs[k]) node->inputs[k]->reaches_window = true;
    }
  }
}

static bool has_usable_dtype(builder *b, const onnx_value *value) {
  if (!value->dtype)
    (void)decline(b, "'%s' is not a tensor of a dtype that the provider takes", value->name);
  return !b->error;
}

static term *initializer_term(builder *b, const onnx_value *value, fact *known) {
  const OrtValue *held = NULL;
  od_tensor *tensor = NULL;
  if (!succeeds(b, ort_check(ort->ValueInfo_GetInitializerValue(value->handle, &held))) ||
      !succeeds(b, borrow_ort_value(held, &tensor))) {
    return &b->failed;
  }
  term *made = constant(b, tensor);
  if (known && !b->error) made->shared_copy = &known->value;
  return made;
}

static term *outside_term(builder *b, const onnx_value *value) {
  fact *known = b->is_trial ? NULL : name_map_find(&b->target->facts, value->name);
  if (value->is_constant) return initializer_term(b, value, known);
  if (known && known->value) return constant(b, od_tensor_retain(known->value));
  term *made = placeholder(b, value->dtype, known ? known->shape : value->shape);
  const int64_t count = made->shape.rank == 0 ? 1 : known_size(made, 0);
  made->is_on_host = (made->dtype == OD_INT64 || made->dtype == OD_INT32) &&
                     made->shape.rank <= 1 && count >= 0 && count <= SMALL_COUNT;
  return made;
}

static term *term_of(builder *b, onnx_value *value) {
  if (!value) return NULL;
  if (!has_usable_dtype(b, value)) return &b->failed;
  term *found = value->term ? value->term : outside_term(b, value);
  if (!b->error) value->term = found;
  return found;
}

static bool is_half(od_dtype dtype) { return dtype == OD_FLOAT16 || dtype == OD_BFLOAT16; }

static void finish_output(builder *b, const site *at, int64_t index, const layout *order) {
  const onnx_value *value = at->node->outputs[index];
  term *y = at->outputs[index];
  if (!has_usable_dtype(b, value)) return;
  if (!y) y = decline(b, "its output '%s' is not implemented", value->name);
  if (at->rule->flags & RULE_WIDENS && is_half(value->dtype)) y = cast(b, y, value->dtype);
  y = from_layout(b, y, order);
  if (y->shape.rank < 0) y = ensured(b, y, value->shape);
  if (y->dtype != value->dtype) {
    y = decline(b, "its output '%s' is %s, but the model declares %s", value->name,
                od_dtype_name(y->dtype), od_dtype_name(value->dtype));
  }
  at->outputs[index] = y;
}

static void apply_rule(builder *b, site *at) {
  onnx_node *node = at->node;
  const uint32_t flags = at->rule->flags;
  const layout order = flags & RULE_ELEMENTWISE ? common_layout(inputs_of(at)) : PLAIN_LAYOUT;
  for (int64_t i = 0; i < node->input_count; i++) {
    term *x = into_layout(b, at->inputs[i], &order);
    at->inputs[i] = flags & RULE_WIDENS && x && is_half(x->dtype) ? cast(b, x, OD_FLOAT32) : x;
  }
  if (b->error) return;
  term *first = at->rule->translate(b, at);
  at->outputs[0] = first;
  for (int64_t i = 0; i < node->attr_count; i++) {
    if (!node->attrs[i].is_read)
      (void)decline(b, "the attribute '%s' is not implemented", node->attrs[i].name);
  }
  for (int64_t i = 0; i < node->output_count; i++) {
    if (node->outputs[i]) finish_output(b, at, i, &order);
  }
}

static merit merit_of(const builder *b, const site *at) {
  if (b->has_requested_kernel || is_plugin_op(at->node)) return MERIT_REQUESTED;
  if (!(at->rule->flags & RULE_HEAVY)) return MERIT_NONE;
  const onnx_value *weights = at->node->input_count > 1 ? at->node->inputs[1] : NULL;
  const bool has_integer_form = weights && weights->term && weights->term->is_dequantized;
  return has_integer_form && !b->target->stream ? MERIT_SLOWER : MERIT_FASTER;
}

static od_status translate_node(builder *b, onnx_node *node) {
  const op_rule *rule = rule_for(node);
  if (!rule) return od_errorf(OD_UNIMPLEMENTED, "the provider does not have this op");
  if (node->version < rule->first_version || node->version > rule->last_version)
    return od_errorf(OD_UNIMPLEMENTED, "the provider lacks the op's version %d", node->version);
  b->scope = node->name;
  b->has_requested_kernel = false;
  node->first_operation = od_graph_operation_count(b->graph);
  site at = {b, node, rule, NEW(b, term *, node->input_count + SITE_LEAST_ARGUMENTS),
             NEW(b, term *, node->output_count + SITE_LEAST_ARGUMENTS)};
  if (!at.inputs || !at.outputs) return take_error(b);
  for (int64_t i = 0; i < node->input_count; i++) at.inputs[i] = term_of(b, node->inputs[i]);
  apply_rule(b, &at);
  OD_TRY(take_error(b));
  for (int64_t i = 0; i < node->output_count; i++) {
    if (node->outputs[i]) node->outputs[i]->term = at.outputs[i];
  }
  node->merit = merit_of(b, &at);
  node->end_operation = od_graph_operation_count(b->graph);
  return OD_OK;
}

// ONNX Runtime only logs an error from this stage. So a wrong use of a plugin's op is claimed, and
// fails the session when its group is compiled.
static od_status try_node(builder *b, onnx_graph *model, onnx_node *node) {
  node->refusal = node->is_assigned ? "it has a provider" : NULL;
  od_status error = node->is_assigned ? OD_OK : translate_node(b, node);
  if (!error || error->code == OD_RESOURCE_EXHAUSTED) return error;
  const bool is_misused = is_plugin_op(node) && error->code == OD_INVALID_ARGUMENT;
  if (is_misused) {
    node->merit = MERIT_REQUESTED;
  } else {
    node->refusal = arena_format(&model->values.memory, "%s", error->message);
  }
  od_status_free(error);
  return is_misused || node->refusal ? OD_OK : od_out_of_memory();
}

static od_status remember(name_map *facts, const onnx_value *value) {
  if (!value || !value->term || name_map_find(facts, value->name)) return OD_OK;
  const term *x = value->term;
  fact *known = name_map_at(facts, value->name, sizeof *known);
  int64_t *dims = ARENA_NEW(&facts->memory, int64_t, x->shape.rank < 0 ? 0 : x->shape.rank);
  if (!known || !dims) return od_out_of_memory();
  for (int64_t axis = 0; axis < x->shape.rank; axis++) dims[axis] = x->shape.dims[axis];
  known->shape = od_shape_of(x->shape.rank, dims);
  if (value->is_constant || !x->value || x->value->count > SMALL_COUNT) return OD_OK;
  od_tensor *copy;
  OD_TRY(od_tensor_from_data(x->dtype, x->shape, x->value->data, &copy));
  OD_TRY(arena_own_tensor(&facts->memory, copy));
  known->value = copy;
  return OD_OK;
}

od_status translate_on_trial(target *where, onnx_graph *model) {
  name_map_clear(&where->facts);
  find_paths_to_windows(model);
  builder b = builder_begin(where, true);
  od_status status = take_error(&b);
  for (int64_t i = 0; !status && i < model->node_count; i++) {
    onnx_node *node = &model->nodes[i];
    status = try_node(&b, model, node);
    for (int64_t k = 0; !status && k < node->input_count; k++)
      status = remember(&where->facts, node->inputs[k]);
  }
  builder_end(&b);
  return status;
}

od_status translate_group(builder *b, onnx_graph *model) {
  OD_TRY(take_error(b));
  find_paths_to_windows(model);
  for (onnx_node *node = model->nodes; node < model->nodes + model->node_count; node++)
    OD_TRY(od_status_prefix(translate_node(b, node), "the %s node '%s'", node->op, node->name));
  return OD_OK;
}
