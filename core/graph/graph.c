#include "core/graph/graph.h"

#include <inttypes.h>

#include "core/base/boundary.h"
#include "core/base/limits.h"
#include "core/graph/infer.h"
#include "core/op/attr.h"

od_status graph_create(dispatcher *source, od_graph **out_graph) {
  od_graph *graph = *out_graph = calloc(1, sizeof *graph);
  if (!graph) return od_out_of_memory();
  graph->dispatcher = dispatcher_retain(source);
  graph->revision = 1;
  od_status status = od_store_create(&graph->store);
  if (status) {
    od_graph_release(graph);
    *out_graph = NULL;
  }
  return status;
}

static void free_operation(od_operation *operation) {
  list_free(&operation->consumers);
  list_free(&operation->control_inputs);
  list_free(&operation->control_outputs);
  arena_free(&operation->memory);
}

void od_graph_release(od_graph *graph) {
  if (!graph) return;
  arena_free(&graph->inferred);
  for (int64_t i = 0; i < graph->operations.count; i++) free_operation(graph->operations.items[i]);
  list_free(&graph->operations);
  map_free(&graph->by_name);
  library_free(graph);
  od_store_release(graph->store);
  dispatcher_release(graph->dispatcher);
  free(graph);
}

static od_status check_member(const od_graph *graph, const od_operation *operation) {
  if (!operation) return od_errorf(OD_INVALID_ARGUMENT, "the operation is null");
  if (operation->graph == graph) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT, "node '%s' belongs to another graph", operation->name);
}

od_status graph_check_output(const od_graph *graph, od_output output) {
  OD_TRY(check_member(graph, output.operation));
  if (output.index >= 0 && output.index < MAX_NODE_TENSORS) return OD_OK;
  return od_errorf(OD_OUT_OF_RANGE, "node '%s' has no output %" PRId64, output.operation->name,
                   output.index);
}

od_status no_such_output(od_output output, int64_t output_count) {
  return od_errorf(OD_OUT_OF_RANGE,
                   "there is no tensor '%s:%" PRId64 "': that %s node has %" PRId64 " output%s",
                   output.operation->name, output.index, output.operation->op_name, output_count,
                   output_count == 1 ? "" : "s");
}

static od_status check_def(const od_graph *graph, const od_operation_def *def) {
  OD_TRY(check_flags(def->flags, OD_OPERATION_UNCHECKED, "it"));
  if (def->name[0] == '^' || strchr(def->name, ':')) {
    return od_errorf(OD_INVALID_ARGUMENT, "a name cannot start with '^' or hold ':'");
  }
  if (map_find(&graph->by_name, def->name)) {
    return od_errorf(OD_ALREADY_EXISTS, "the graph has a node of this name already");
  }
  if (graph->operations.count == MAX_GRAPH_OPERATIONS) {
    return od_errorf(OD_RESOURCE_EXHAUSTED, "a graph may have %d nodes", MAX_GRAPH_OPERATIONS);
  }
  if (def->input_count < 0 || def->input_count > MAX_NODE_TENSORS) {
    return od_errorf(OD_INVALID_ARGUMENT, "a node may have 0 to %d inputs", MAX_NODE_TENSORS);
  }
  return OD_OK;
}

static od_status fill_operation(od_operation *self, const od_operation_def *def) {
  self->name = arena_text(&self->memory, def->name);
  self->op_name = arena_text(&self->memory, def->op);
  self->inputs = ARENA_NEW(&self->memory, edge, def->input_count);
  if (!self->name || !self->op_name || !self->inputs) return od_out_of_memory();
  OD_TRY(attrs_copy(&self->memory, def->attrs, def->attr_count, &self->attrs));
  self->attr_count = def->attr_count;
  for (int64_t i = 0; i < def->input_count; i++) {
    const od_output source = def->inputs ? def->inputs[i] : (od_output){0};
    if (source.operation) {
      OD_TRY(od_status_prefix(graph_check_output(self->graph, source), "input %" PRId64, i));
    }
    self->inputs[i] = (edge){source, {self, i}};
    if (source.operation) OD_TRY(list_push(&source.operation->consumers, &self->inputs[i]));
    self->input_count++;
  }
  return OD_OK;
}

static void disconnect(edge *joined) {
  if (joined->source.operation) list_remove(&joined->source.operation->consumers, joined);
}

static od_status add_operation(od_graph *graph, od_operation *self, const od_operation_def *def) {
  od_status status = check_def(graph, def);
  if (!status) status = fill_operation(self, def);
  if (status) return node_error(def->name, def->op, status);
  if (self->was_checked) OD_TRY(infer_operation(self));
  OD_TRY(list_reserve(&graph->operations, 1));
  OD_TRY(map_insert(&graph->by_name, self->name, self));
  list_push_reserved(&graph->operations, self);
  return OD_OK;
}

od_status od_graph_add(od_graph *graph, const od_operation_def *given,
                       od_operation **out_operation) {
  if (out_operation) *out_operation = NULL;
  od_operation_def def;
  OD_TRY(READ_SIZED(od_operation_def, &def, given));
  if (!def.name || !*def.name || !def.op || !*def.op) {
    return od_errorf(OD_INVALID_ARGUMENT, "node '%s' needs both a name and an op",
                     def.name ? def.name : "");
  }
  arena memory = {0};
  od_operation *self = ARENA_NEW(&memory, od_operation, 1);
  if (!self) return od_out_of_memory();
  *self = (od_operation){.graph = graph,
                         .index = graph->operations.count,
                         .was_checked = !(def.flags & OD_OPERATION_UNCHECKED),
                         .memory = memory};
  od_status status = add_operation(graph, self, &def);
  if (status) {
    for (int64_t i = self->input_count - 1; i >= 0; i--) disconnect(&self->inputs[i]);
    free_operation(self);
  } else if (out_operation) {
    *out_operation = self;
  }
  return status;
}

od_status od_graph_set_input(od_graph *graph, od_input input, od_output source) {
  OD_TRY(check_member(graph, input.operation));
  OD_TRY(graph_check_output(graph, source));
  if (input.index < 0 || input.index >= input.operation->input_count) {
    return od_errorf(OD_OUT_OF_RANGE, "node '%s' has no input %" PRId64 ": it has %" PRId64,
                     input.operation->name, input.index, input.operation->input_count);
  }
  OD_TRY(list_reserve(&source.operation->consumers, 1));
  edge *rewired = &input.operation->inputs[input.index];
  disconnect(rewired);
  rewired->source = source;
  list_push_reserved(&source.operation->consumers, rewired);
  graph->revision++;
  arena_free(&graph->inferred);
  return OD_OK;
}

od_status od_graph_add_control_edge(od_graph *graph, od_operation *before, od_operation *after) {
  OD_TRY(check_member(graph, before));
  OD_TRY(check_member(graph, after));
  if (before == after) {
    return od_errorf(OD_INVALID_ARGUMENT, "node '%s' cannot wait for itself", before->name);
  }
  // The edge would be in both lists, so this searches the shorter.
  if (before->control_outputs.count < after->control_inputs.count
          ? list_contains(&before->control_outputs, after)
          : list_contains(&after->control_inputs, before)) {
    return OD_OK;
  }
  OD_TRY(list_reserve(&before->control_outputs, 1));
  OD_TRY(list_push(&after->control_inputs, before));
  list_push_reserved(&before->control_outputs, after);
  return OD_OK;
}

od_store *od_graph_store(const od_graph *graph) { return graph->store; }

int64_t od_graph_operation_count(const od_graph *graph) { return graph->operations.count; }

od_operation *od_graph_operation(const od_graph *graph, int64_t index) {
  return list_item_or_null(&graph->operations, index);
}

od_operation *od_graph_find(const od_graph *graph, const char *name) {
  return map_find(&graph->by_name, name);
}

static od_status unknown_node(const od_graph *graph, const char *name) {
  suggestion search = {.wanted = name};
  for (int64_t i = 0; i < graph->operations.count; i++) {
    suggestion_consider(&search, od_graph_operation(graph, i)->name);
  }
  text message = {0};
  text_append(&message, "the graph has no node '%s'", name);
  suggestion_append(&search, &message);
  return text_to_error(&message, OD_NOT_FOUND);
}

od_status od_graph_find_output(const od_graph *graph, const char *name, od_output *out_output) {
  *out_output = (od_output){0};
  const size_t length = strcspn(name, ":");
  if (name[length]) {
    const char *digits = name + length + 1;
    const size_t digit_count = strspn(digits, "0123456789");
    if (!digit_count || digit_count > 9 || digits[digit_count]) {
      return od_errorf(OD_INVALID_ARGUMENT, "'%s' names no tensor: write NAME or NAME:INDEX", name);
    }
    out_output->index = strtoll(digits, NULL, 10);
  }
  char *node_name = strndup(name, length);
  if (!node_name) return od_out_of_memory();
  out_output->operation = od_graph_find(graph, node_name);
  od_status status = out_output->operation ? OD_OK : unknown_node(graph, node_name);
  free(node_name);
  return status;
}

int64_t od_operation_index(const od_operation *operation) { return operation->index; }

const char *od_operation_name(const od_operation *operation) { return operation->name; }

const char *od_operation_op(const od_operation *operation) { return operation->op_name; }

const od_attr *od_operation_attrs(const od_operation *operation, int64_t *out_count) {
  *out_count = operation->attr_count;
  return operation->attrs;
}

const od_attr *od_operation_attr(const od_operation *operation, const char *name) {
  return attrs_find(operation->attrs, operation->attr_count, name);
}

int64_t od_operation_input_count(const od_operation *operation) { return operation->input_count; }

od_output od_input_producer(od_input input) {
  if (input.index < 0 || input.index >= input.operation->input_count) return (od_output){0};
  return input.operation->inputs[input.index].source;
}

int64_t od_output_consumers(od_output output, od_input *consumers, int64_t capacity) {
  int64_t count = 0;
  for (int64_t i = 0; i < output.operation->consumers.count; i++) {
    const edge *each = output.operation->consumers.items[i];
    if (each->source.index != output.index) continue;
    if (count < capacity) consumers[count] = each->target;
    count++;
  }
  return count;
}

int64_t od_operation_control_input_count(const od_operation *operation) {
  return operation->control_inputs.count;
}

od_operation *od_operation_control_input(const od_operation *operation, int64_t index) {
  return list_item_or_null(&operation->control_inputs, index);
}

int64_t od_operation_control_output_count(const od_operation *operation) {
  return operation->control_outputs.count;
}

od_operation *od_operation_control_output(const od_operation *operation, int64_t index) {
  return list_item_or_null(&operation->control_outputs, index);
}
