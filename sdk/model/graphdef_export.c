// Writes a graph and its function library as TensorFlow's GraphDef.
#include "sdk/model/graphdef_export.h"

#include <inttypes.h>

#include "opdock/model.h"
#include "opdock/sdk/proto_fields.h"
#include "opdock/tensor.h"
#include "sdk/model/attr_export.h"
#include "sdk/model/output_args.h"

typedef struct exporter {
  od_wire_writer out;
  od_graph *root;
  const od_function *function;  // The one that is being written; null for the root.
} exporter;

typedef struct short_name {
  char text[40];
} short_name;

// A graph keeps no names for a function's results.
static short_name result_name(int64_t index) {
  short_name name;
  snprintf(name.text, sizeof name.text, "od_result_%" PRId64, index);
  return name;
}

static bool is_argument(const exporter *self, const od_operation *operation) {
  if (!self->function || od_operation_input_count(operation)) return false;
  for (int64_t i = 0; i < self->function->input_count; i++) {
    if (self->function->inputs[i] == operation) return true;
  }
  return false;
}

static void append_text(exporter *self, const char *text) {
  od_wire_append(&self->out, text, strlen(text));
}

static void append_index(exporter *self, int64_t index) {
  short_name suffix;
  snprintf(suffix.text, sizeof suffix.text, ":%" PRId64, index);
  append_text(self, suffix.text);
}

// "ARG:INDEX", which is how a function's body tells an operation's outputs apart.
static od_status append_output_arg(exporter *self, od_output source) {
  if (od_graph_find_function(self->root, od_operation_op(source.operation))) {
    append_text(self, result_name(source.index).text);
    append_index(self, 0);
    return OD_OK;
  }
  const od_attr *note = od_operation_attr(source.operation, OUTPUT_ARGS_ATTR);
  if (note && note->kind == (OD_ATTR_STRING | OD_ATTR_LIST) && source.index < note->count) {
    od_wire_append(&self->out, note->value.strings[source.index].data,
                   note->value.strings[source.index].size);
    return OD_OK;
  }
  const od_schema *schema;
  OD_TRY(
      od_context_find_op(od_graph_context(self->root), od_operation_op(source.operation), &schema));
  for (int64_t i = 0, position = source.index, length; i < schema->output_count;
       i++, position -= length) {
    length = argument_length(source.operation, schema, schema->outputs[i]);
    if (position >= length) continue;
    append_text(self, schema->outputs[i]->name);
    append_index(self, position);
    return OD_OK;
  }
  return od_errorf(OD_INVALID_ARGUMENT, "'%s' has no output %" PRId64,
                   od_operation_name(source.operation), source.index);
}

static od_status put_source(exporter *self, uint32_t field, od_output source) {
  if (!source.operation)
    return od_errorf(OD_FAILED_PRECONDITION, "an input is not joined to anything");
  const uint64_t text = od_wire_begin(&self->out, field);
  append_text(self, od_operation_name(source.operation));
  if (self->function && !is_argument(self, source.operation)) {
    append_text(self, ":");
    OD_TRY(append_output_arg(self, source));
  } else if (source.index) {
    append_index(self, source.index);
  }
  od_wire_end(&self->out, text);
  return OD_OK;
}

static od_status put_node_fields(exporter *self, od_graph *graph, od_operation *operation) {
  od_wire_put_text(&self->out, OD_PB_NODE_DEF_NAME, od_operation_name(operation));
  od_wire_put_text(&self->out, OD_PB_NODE_DEF_OP, od_operation_op(operation));
  for (od_input input = {operation, 0}; input.index < od_operation_input_count(operation);
       input.index++) {
    OD_TRY(put_source(self, OD_PB_NODE_DEF_INPUT, od_input_producer(input)));
  }
  for (int64_t i = 0; i < od_operation_control_input_count(operation); i++) {
    const uint64_t text = od_wire_begin(&self->out, OD_PB_NODE_DEF_INPUT);
    append_text(self, "^");
    append_text(self, od_operation_name(od_operation_control_input(operation, i)));
    od_wire_end(&self->out, text);
  }
  int64_t attr_count;
  const od_attr *attrs = od_operation_attrs(operation, &attr_count);
  for (int64_t i = 0; i < attr_count; i++) {
    if (attrs[i].kind == OD_ATTR_STRING && strcmp(attrs[i].name, DEVICE_NOTE) == 0) {
      od_wire_put_bytes(&self->out, OD_PB_NODE_DEF_DEVICE, attrs[i].value.string);
    } else if (strcmp(attrs[i].name, OUTPUT_ARGS_ATTR) != 0) {
      OD_TRY(put_attr(&self->out, OD_PB_NODE_DEF_ATTR, &attrs[i]));
    }
  }
  const od_schema *schema;
  OD_TRY(find_schema(od_graph_context(self->root), od_operation_op(operation), &schema));
  return schema ? put_inferred_attrs(&self->out, OD_PB_NODE_DEF_ATTR, graph, operation, schema)
                : OD_OK;
}

od_status put_node_def(od_wire_writer *writer, od_graph *graph, od_operation *operation) {
  exporter self = {.out = *writer, .root = graph};
  od_status status = put_node_fields(&self, graph, operation);
  *writer = self.out;
  return status;
}

static od_status put_nodes(exporter *self, uint32_t field, od_graph *graph) {
  for (int64_t i = 0; i < od_graph_operation_count(graph); i++) {
    od_operation *operation = od_graph_operation(graph, i);
    if (is_argument(self, operation)) continue;
    const uint64_t node = od_wire_begin(&self->out, field);
    OD_TRY(od_status_prefix(put_node_fields(self, graph, operation), "node '%s'",
                            od_operation_name(operation)));
    od_wire_end(&self->out, node);
  }
  return OD_OK;
}

static void put_arg(exporter *self, uint32_t field, const char *name, od_dtype dtype) {
  const uint64_t arg = od_wire_begin(&self->out, field);
  od_wire_put_text(&self->out, OD_PB_ARG_DEF_NAME, name);
  od_wire_put_number(&self->out, OD_PB_ARG_DEF_TYPE, OD_WIRE_VARINT, (uint32_t)dtype);
  od_wire_end(&self->out, arg);
}

// An op that nothing defines may have effects.
static od_status has_effects(const exporter *self, const od_graph *body, bool *out) {
  *out = false;
  for (int64_t i = 0; !*out && i < od_graph_operation_count(body); i++) {
    const od_schema *schema;
    OD_TRY(find_schema(od_graph_context(self->root), od_operation_op(od_graph_operation(body, i)),
                       &schema));
    *out = !schema || schema->flags & OD_OP_STATEFUL;
  }
  return OD_OK;
}

static od_status put_signature(exporter *self, const od_function *function) {
  const uint64_t signature = od_wire_begin(&self->out, OD_PB_FUNCTION_DEF_SIGNATURE);
  od_wire_put_text(&self->out, OD_PB_OP_DEF_NAME, function->name);
  for (int64_t i = 0; i < function->input_count; i++) {
    const char *name = od_operation_name(function->inputs[i]);
    const od_attr *dtype = od_operation_attr(function->inputs[i], "dtype");
    if (!dtype || dtype->kind != OD_ATTR_TYPE)
      return od_errorf(OD_INVALID_ARGUMENT, "argument '%s' has no dtype", name);
    put_arg(self, OD_PB_OP_DEF_INPUT_ARG, name, dtype->value.type);
  }
  for (int64_t i = 0; i < function->output_count; i++) {
    put_arg(self, OD_PB_OP_DEF_OUTPUT_ARG, result_name(i).text, function->output_dtypes[i]);
  }
  bool is_stateful;
  OD_TRY(has_effects(self, function->body, &is_stateful));
  od_wire_put_nonzero(&self->out, OD_PB_OP_DEF_IS_STATEFUL, OD_WIRE_VARINT, is_stateful);
  for (int64_t i = 0; i < function->target_count; i++) {
    od_wire_put_text(&self->out, OD_PB_OP_DEF_CONTROL_OUTPUT,
                     od_operation_name(function->targets[i]));
  }
  od_wire_end(&self->out, signature);
  return OD_OK;
}

static od_status put_argument_shape(exporter *self, int64_t index) {
  const od_attr *shape = od_operation_attr(self->function->inputs[index], "shape");
  if (!shape || shape->kind != OD_ATTR_SHAPE || shape->value.shape.rank < 0) return OD_OK;
  const od_attr shapes = od_attr_list("_output_shapes", OD_ATTR_SHAPE, 1, &shape->value.shape);
  const uint64_t entry = od_wire_begin(&self->out, OD_PB_FUNCTION_DEF_ARG_ATTR);
  od_wire_put_number(&self->out, OD_PB_MAP_ENTRY_KEY, OD_WIRE_VARINT, (uint64_t)index);
  const uint64_t value = od_wire_begin(&self->out, OD_PB_MAP_ENTRY_VALUE);
  OD_TRY(put_attr(&self->out, OD_PB_ARG_ATTRS_ATTR, &shapes));
  od_wire_end(&self->out, value);
  od_wire_end(&self->out, entry);
  return OD_OK;
}

static od_status put_function(exporter *self, const od_function *function) {
  self->function = function;
  const uint64_t whole = od_wire_begin(&self->out, OD_PB_LIBRARY_FUNCTION);
  OD_TRY(put_signature(self, function));
  OD_TRY(put_nodes(self, OD_PB_FUNCTION_DEF_NODE_DEF, function->body));
  for (int64_t i = 0; i < function->output_count; i++) {
    const uint64_t entry = od_wire_begin(&self->out, OD_PB_FUNCTION_DEF_RET);
    od_wire_put_text(&self->out, OD_PB_MAP_ENTRY_KEY, result_name(i).text);
    OD_TRY(put_source(self, OD_PB_MAP_ENTRY_VALUE, function->outputs[i]));
    od_wire_end(&self->out, entry);
  }
  for (int64_t i = 0; i < function->target_count; i++) {
    const uint64_t entry = od_wire_begin(&self->out, OD_PB_FUNCTION_DEF_CONTROL_RET);
    od_wire_put_text(&self->out, OD_PB_MAP_ENTRY_KEY, od_operation_name(function->targets[i]));
    od_wire_put_text(&self->out, OD_PB_MAP_ENTRY_VALUE, od_operation_name(function->targets[i]));
    od_wire_end(&self->out, entry);
  }
  for (int64_t i = 0; i < function->input_count; i++) OD_TRY(put_argument_shape(self, i));
  od_wire_end(&self->out, whole);
  return OD_OK;
}

static od_status put_graph(exporter *self) {
  OD_TRY(put_nodes(self, OD_PB_GRAPH_DEF_NODE, self->root));
  const uint64_t library = od_wire_begin(&self->out, OD_PB_GRAPH_DEF_LIBRARY);
  for (int64_t i = 0; i < od_graph_function_count(self->root); i++) {
    const od_function *function = od_graph_function(self->root, i);
    OD_TRY(od_status_prefix(put_function(self, function), "function '%s'", function->name));
  }
  od_wire_end(&self->out, library);
  const uint64_t versions = od_wire_begin(&self->out, OD_PB_GRAPH_DEF_VERSIONS);
  od_wire_put_number(&self->out, OD_PB_VERSION_DEF_PRODUCER, OD_WIRE_VARINT, EXPORTED_PRODUCER);
  od_wire_end(&self->out, versions);
  return OD_OK;
}

od_status od_graphdef_export(od_graph *graph, od_tensor **out_bytes) {
  *out_bytes = NULL;
  exporter self = {.root = graph};
  od_string bytes;
  od_status status = put_graph(&self);
  if (!status) status = od_wire_finish(&self.out, &bytes);
  if (!status) status = od_tensor_from_data(OD_STRING, od_shape_of(0, NULL), &bytes, out_bytes);
  free(self.out.data);
  return od_status_prefix(status, "exporting the graph");
}
