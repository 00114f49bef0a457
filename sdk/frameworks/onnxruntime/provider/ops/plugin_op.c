// A plugin's own op, which a model names in the domain "opdock".
#include <limits.h>

#include "sdk/frameworks/onnxruntime/attrs.h"
#include "sdk/frameworks/onnxruntime/provider/site.h"

static const od_attr_schema *attr_named(const od_schema *schema, const char *name) {
  for (int64_t i = 0; i < schema->attr_count; i++) {
    if (strcmp(schema->attrs[i]->name, name) == 0) return schema->attrs[i];
  }
  return NULL;
}

// The core refuses an attribute that the op lacks, and suggests a similar one. It checks no name
// that starts with an underscore, and of those only `_kernel` means anything to it.
static od_status read_attr(builder *b, const od_schema *schema, onnx_attr *given, od_attr *out) {
  const od_attr_schema label = {
      .struct_size = sizeof label, .kind = OD_ATTR_STRING, .name = "_kernel"};
  const od_attr_schema *known =
      strcmp(given->name, label.name) == 0 ? &label : attr_named(schema, given->name);
  given->is_read = true;
  *out = od_attr_int(given->name, 0);
  return known ? ort_attr_of_handle(known, given->handle, &b->memory, out) : OD_OK;
}

static od_status ignore_output(void *user_data, int64_t index, od_tensor_spec output) {
  return (void)user_data, (void)index, (void)output, OD_OK;
}

// ONNX's tensors are values, so a `mut` input needs a copy that the node returns. The custom op
// makes that, on ONNX Runtime's CPU provider. The call is still checked here.
static term *decline_mutation(builder *b, const site *at, attr_list attrs) {
  od_tensor_spec *specs = NEW(b, od_tensor_spec, at->node->input_count);
  if (!specs) return &b->failed;
  for (int64_t i = 0; i < at->node->input_count; i++) {
    const term *x = at->inputs[i];
    specs[i] = x ? (od_tensor_spec){x->dtype, x->shape, NULL} : od_spec_like(NULL);
  }
  const od_op_call call = {sizeof call, 0, at->node->op, attrs.items, attrs.count, NULL};
  succeeds(b,
           od_infer(b->target->context, &call, specs, at->node->input_count, ignore_output, NULL));
  return decline(b, "it writes an input, so it runs as a custom op");
}

static term *plugin_op(builder *b, site *at) {
  onnx_node *node = at->node;
  const od_schema *schema = NULL;
  od_attr *items = NEW(b, od_attr, node->attr_count);
  if (!items || !succeeds(b, od_context_find_op(b->target->context, node->op, &schema)))
    return &b->failed;
  for (int64_t i = 0; i < node->attr_count; i++)
    succeeds(b, read_attr(b, schema, &node->attrs[i], &items[i]));
  const attr_list attrs = {items, node->attr_count};
  for (int64_t i = 0; i < schema->input_count; i++) {
    if (schema->inputs[i]->flags & OD_ARG_MUTABLE) return decline_mutation(b, at, attrs);
  }
  term *first = emit(b, schema->name, attrs, inputs_of(at));
  for (int64_t i = 1; i < node->output_count; i++) at->outputs[i] = nth_output(b, first, i);
  return first;
}

const op_rule plugin_op_rule = {"", INT_MIN, INT_MAX, 0, plugin_op, NULL};
