#include "sdk/cli/kernel_search.h"

// The session runs the ops that the core defines, so they have no kernels.
#define CORE_PLUGIN "core"
#define LABEL_ATTR "_kernel"

typedef struct attr_list {
  od_attr *items;
  int64_t count;
} attr_list;

static bool has_attr(const attr_list *attrs, const char *name) {
  for (int64_t i = 0; i < attrs->count; i++) {
    if (strcmp(attrs->items[i].name, name) == 0) return true;
  }
  return false;
}

static od_graph *graph_of(od_graph *graph, const od_operation *operation) {
  const int64_t index = od_operation_index(operation);
  if (od_graph_operation(graph, index) == operation) return graph;
  for (int64_t i = 0; i < od_graph_function_count(graph); i++) {
    od_graph *body = od_graph_function(graph, i)->body;
    if (od_graph_operation(body, index) == operation) return body;
  }
  return graph;
}

// A model may omit a type attribute that an input determines. Inputs after a list are skipped,
// because their positions depend on the list's length.
static void infer_types(od_graph *graph, od_operation *operation, const od_schema *schema,
                        attr_list *attrs) {
  for (int64_t i = 0; i < schema->input_count; i++) {
    const od_arg_schema *input = schema->inputs[i];
    for (int64_t k = 0; input->type_attr && k < schema->attr_count; k++) {
      const od_attr_schema *attr = schema->attrs[k];
      if (strcmp(attr->name, input->type_attr) == 0 && attr->kind != OD_ATTR_TYPE) return;
    }
    const od_output source = od_input_producer((od_input){operation, i});
    if (input->type_attr && source.operation && !has_attr(attrs, input->type_attr)) {
      od_tensor_spec spec;
      od_status status = od_graph_infer(graph_of(graph, operation), source, &spec);
      if (!status) attrs->items[attrs->count++] = od_attr_type(input->type_attr, spec.dtype);
      od_status_free(status);
    }
    if (input->count_attr) return;
  }
}

// If the op refuses the attributes, that also counts as having no kernel.
static bool has_kernel(od_context *context, const char *op, const attr_list *attrs,
                       od_stream *stream) {
  const od_op_call call = {sizeof call, 0, op, attrs->items, attrs->count, stream};
  od_list *kernels;
  od_status_free(od_context_explain(context, &call, &kernels));
  bool found = false;
  for (int64_t i = 0; kernels && i < kernels->count; i++)
    found |= !((const od_kernel_info *)kernels->items[i])->rejection;
  od_list_free(kernels);
  return found;
}

static od_status describe_case(const char *op, const attr_list *attrs, char **out_case) {
  size_t size;
  FILE *text = open_memstream(out_case, &size);
  if (!text) return od_out_of_memory();
  fputs(op, text);
  int shown = 0;
  for (const od_attr *attr = attrs->items; attr < attrs->items + attrs->count; attr++) {
    const bool is_label = attr->kind == OD_ATTR_STRING && strcmp(attr->name, LABEL_ATTR) == 0;
    if (attr->kind != OD_ATTR_TYPE && !is_label) continue;
    fprintf(text, "%s%s=", shown++ ? ", " : " (", attr->name);
    if (is_label) {
      fwrite(attr->value.string.data, 1, attr->value.string.size, text);
    } else {
      fputs(od_dtype_name(attr->value.type), text);
    }
  }
  if (shown) fputc(')', text);
  return fclose(text) == 0 ? OD_OK : od_out_of_memory();
}

od_status find_missing_kernel(od_graph *graph, od_operation *operation, od_stream *stream,
                              char **out_case) {
  *out_case = NULL;
  od_context *context = od_graph_context(graph);
  const char *op = od_operation_op(operation);
  const od_schema *schema;
  od_status_free(od_context_find_op(context, op, &schema));
  if (!schema || strcmp(schema->plugin, CORE_PLUGIN) == 0) return OD_OK;
  attr_list attrs;
  const od_attr *given = od_operation_attrs(operation, &attrs.count);
  attrs.items = calloc((size_t)(attrs.count + schema->input_count + 1), sizeof *attrs.items);
  if (!attrs.items) return od_out_of_memory();
  for (int64_t i = 0; i < attrs.count; i++) attrs.items[i] = given[i];
  infer_types(graph, operation, schema, &attrs);
  const bool is_served =
      has_kernel(context, op, &attrs, NULL) || (stream && has_kernel(context, op, &attrs, stream));
  od_status status = is_served ? OD_OK : describe_case(op, &attrs, out_case);
  free(attrs.items);
  return status;
}
