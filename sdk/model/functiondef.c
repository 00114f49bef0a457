// TensorFlow's FunctionDef.
#include "opdock/sdk/proto_fields.h"
#include "opdock/sdk/wire.h"
#include "sdk/model/graphdef.h"
#include "sdk/model/proto_map.h"

static od_dtype arg_dtype(od_string arg) {
  return od_wire_find(arg, OD_PB_ARG_DEF_NUMBER_ATTR).bytes.size
             ? OD_DTYPE_UNKNOWN
             : decode_dtype(od_wire_find(arg, OD_PB_ARG_DEF_TYPE).number);
}

static bool has_fixed_dtypes(od_string signature) {
  for (od_wire_reader each = od_wire_open(signature); od_wire_next(&each);) {
    const bool is_arg =
        each.field == OD_PB_OP_DEF_INPUT_ARG || each.field == OD_PB_OP_DEF_OUTPUT_ARG;
    if (is_arg && !arg_dtype(each.bytes)) return false;
  }
  return true;
}

static int compare_names(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

// Lists the tensors that the function reads. If the list is not allocated yet, it only counts them.
static od_status list_read_tensors(node_importer *self, od_string message) {
  self->read_tensor_count = 0;
  for (od_wire_reader each = od_wire_open(message); od_wire_next(&each);) {
    const char *result;
    node_def node = {.inputs = &result};
    if (each.field == OD_PB_FUNCTION_DEF_NODE_DEF)
      OD_TRY(decode_inputs(&self->memory, each.bytes, &node));
    if (each.field == OD_PB_FUNCTION_DEF_RET) {
      OD_TRY(arena_name(&self->memory, map_value(each.bytes), &result));
      node.input_count = 1;
    }
    for (int64_t i = 0; self->read_tensors && i < node.input_count; i++) {
      self->read_tensors[self->read_tensor_count + i] = node.inputs[i];
    }
    self->read_tensor_count += node.input_count;
  }
  return OD_OK;
}

static od_status sort_read_tensors(node_importer *self, od_string message) {
  OD_TRY(list_read_tensors(self, message));
  const char **read = arena_array(&self->memory, self->read_tensor_count, sizeof *read);
  if (!read) return od_out_of_memory();
  self->read_tensors = read;
  OD_TRY(list_read_tensors(self, message));
  qsort((void *)read, (size_t)self->read_tensor_count, sizeof *read, compare_names);
  int64_t distinct = 0;
  for (int64_t i = 0; i < self->read_tensor_count; i++) {
    if (!distinct || strcmp(read[distinct - 1], read[i]) != 0) read[distinct++] = read[i];
  }
  self->read_tensor_count = distinct;
  return OD_OK;
}

static od_status add_arguments(node_importer *self, od_string signature, od_function *function) {
  od_operation **inputs = arena_array(
      &self->memory, od_wire_count(signature, OD_PB_OP_DEF_INPUT_ARG), sizeof(od_operation *));
  if (!inputs) return od_out_of_memory();
  function->inputs = inputs;
  for (od_wire_reader arg = od_wire_open(signature);
       od_wire_next_of(&arg, OD_PB_OP_DEF_INPUT_ARG);) {
    const od_attr dtype = od_attr_type("dtype", arg_dtype(arg.bytes));
    od_operation_def def = {
        sizeof def, OD_OPERATION_UNCHECKED, NULL, "Placeholder", NULL, 0, &dtype, 1};
    OD_TRY(arena_name(&self->memory, od_wire_find(arg.bytes, OD_PB_ARG_DEF_NAME).bytes, &def.name));
    OD_TRY(od_graph_add(self->graph, &def, &inputs[function->input_count++]));
  }
  return OD_OK;
}

static od_status find_results(node_importer *self, od_string message, od_string signature,
                              od_function *function) {
  const int64_t count = od_wire_count(signature, OD_PB_OP_DEF_OUTPUT_ARG);
  od_output *outputs = arena_array(&self->memory, count, sizeof *outputs);
  od_dtype *dtypes = arena_array(&self->memory, count, sizeof *dtypes);
  if (!outputs || !dtypes) return od_out_of_memory();
  function->outputs = outputs;
  function->output_dtypes = dtypes;
  sorted_map results;
  OD_TRY(map_sort(&self->memory, message, OD_PB_FUNCTION_DEF_RET, &results));
  for (od_wire_reader arg = od_wire_open(signature);
       od_wire_next_of(&arg, OD_PB_OP_DEF_OUTPUT_ARG);) {
    const char *name, *tensor;
    OD_TRY(arena_name(&self->memory, od_wire_find(arg.bytes, OD_PB_ARG_DEF_NAME).bytes, &name));
    const map_entry *result = map_lookup(&results, (od_string){name, strlen(name)});
    if (!result) return od_errorf(OD_INVALID_ARGUMENT, "nothing gives its result '%s'", name);
    OD_TRY(arena_name(&self->memory, result->value, &tensor));
    OD_TRY(od_status_prefix(importer_find_tensor(self, tensor, &outputs[function->output_count]),
                            "its result '%s'", name));
    dtypes[function->output_count++] = arg_dtype(arg.bytes);
  }
  return OD_OK;
}

static od_status find_targets(node_importer *self, od_string message, od_function *function) {
  // They are sorted by name, so that side effects with no edge between them run in the same order
  // whichever program wrote the file.
  sorted_map listed;
  OD_TRY(map_sort(&self->memory, message, OD_PB_FUNCTION_DEF_CONTROL_RET, &listed));
  od_operation **targets = arena_array(&self->memory, listed.count, sizeof(od_operation *));
  if (!targets) return od_out_of_memory();
  function->targets = targets;
  for (int64_t i = 0; i < listed.count; i++) {
    const char *name;
    od_output target;
    OD_TRY(arena_name(&self->memory, listed.entries[i].value, &name));
    OD_TRY(od_graph_find_output(self->graph, name, &target));
    targets[function->target_count++] = target.operation;
  }
  return OD_OK;
}

static od_status fill_body(node_importer *self, od_string message, od_string signature,
                           od_function *function) {
  OD_TRY(sort_read_tensors(self, message));
  OD_TRY(add_arguments(self, signature, function));
  OD_TRY(import_nodes(self, message, OD_PB_FUNCTION_DEF_NODE_DEF));
  OD_TRY(find_results(self, message, signature, function));
  return find_targets(self, message, function);
}

static od_status add_function(od_graph *graph, node_importer *self, od_string message) {
  OD_TRY(od_wire_check(message, "a function"));
  const od_string signature = od_wire_find(message, OD_PB_FUNCTION_DEF_SIGNATURE).bytes;
  OD_TRY(od_wire_check(signature, "a function's signature"));
  if (!has_fixed_dtypes(signature)) return OD_OK;
  od_function function = {.struct_size = sizeof function};
  OD_TRY(
      arena_name(&self->memory, od_wire_find(signature, OD_PB_OP_DEF_NAME).bytes, &function.name));
  OD_TRY(od_graph_create(od_graph_context(graph), &self->graph));
  function.body = self->graph;
  od_status status = fill_body(self, message, signature, &function);
  if (!status) return od_graph_add_function(graph, &function);
  od_graph_release(function.body);
  return od_status_prefix(status, "function '%s'", function.name);
}

od_status import_function(const node_importer *outer, od_string message) {
  node_importer self = {.decoder = outer->decoder,
                        .producer = outer->producer,
                        .is_function = true,
                        .known_ops = outer->known_ops};
  od_status status = add_function(outer->graph, &self, message);
  arena_free(&self.memory);
  return status;
}
