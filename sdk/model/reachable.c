#include "sdk/model/reachable.h"

#include <search.h>

static int compare_addresses(const void *a, const void *b) {
  return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

// Marks the address as visited, and reports whether it was new.
static od_status visit(reachable_set *self, const void *address, bool *out_is_new) {
  *out_is_new = !tfind(address, &self->seen, compare_addresses);
  return !*out_is_new || tsearch(address, &self->seen, compare_addresses) ? OD_OK
                                                                          : od_out_of_memory();
}

static od_status append(reachable_set *self, od_operation *operation) {
  bool is_new = false;
  if (operation) OD_TRY(visit(self, operation, &is_new));
  if (!is_new) return OD_OK;
  if (self->count == self->capacity) {
    const int64_t capacity = 2 * self->capacity + 64;
    od_operation **larger =
        realloc((void *)self->operations, (size_t)capacity * sizeof(od_operation *));
    if (!larger) return od_out_of_memory();
    self->operations = larger;
    self->capacity = capacity;
  }
  self->operations[self->count++] = operation;
  return OD_OK;
}

static od_status append_producer(reachable_set *self, od_output tensor) {
  for (int64_t i = 0; self->fed && i < self->fed->input_count; i++) {
    const od_output fed = self->fed->inputs[i]->tensor;
    if (fed.operation == tensor.operation && fed.index == tensor.index) return OD_OK;
  }
  return append(self, tensor.operation);
}

static od_status append_function(reachable_set *self, const char *name) {
  const od_function *function = od_graph_find_function(self->graph, name);
  bool is_new = false;
  if (function) OD_TRY(visit(self, function, &is_new));
  for (int64_t i = 0; is_new && i < function->output_count; i++) {
    OD_TRY(append(self, function->outputs[i].operation));
  }
  for (int64_t i = 0; is_new && i < function->target_count; i++)
    OD_TRY(append(self, function->targets[i]));
  return OD_OK;
}

static od_status append_dependencies(reachable_set *self, od_operation *operation) {
  for (int64_t i = 0; i < od_operation_input_count(operation); i++) {
    OD_TRY(append_producer(self, od_input_producer((od_input){operation, i})));
  }
  for (int64_t i = 0; i < od_operation_control_input_count(operation); i++) {
    OD_TRY(append(self, od_operation_control_input(operation, i)));
  }
  int64_t attr_count;
  const od_attr *attrs = od_operation_attrs(operation, &attr_count);
  for (const od_attr *attr = attrs; attr < attrs + attr_count; attr++) {
    if (attr->name[0] == '_') continue;
    if (attr->kind == OD_ATTR_FUNCTION) OD_TRY(append_function(self, attr->value.function.name));
    for (int64_t i = 0; attr->kind == (OD_ATTR_FUNCTION | OD_ATTR_LIST) && i < attr->count; i++) {
      OD_TRY(append_function(self, attr->value.functions[i].name));
    }
  }
  return OD_OK;
}

static od_status complete_from(reachable_set *self, int64_t first) {
  for (int64_t i = first; i < self->count; i++)
    OD_TRY(append_dependencies(self, self->operations[i]));
  return OD_OK;
}

od_status reachable_add(reachable_set *self, od_operation *root) {
  const int64_t first = self->count;
  OD_TRY(append(self, root));
  return complete_from(self, first);
}

od_status reachable_add_signature(reachable_set *self, const od_signature *signature) {
  const int64_t first = self->count;
  for (int64_t i = 0; i < signature->output_count; i++) {
    OD_TRY(append_producer(self, signature->outputs[i]->tensor));
  }
  return complete_from(self, first);
}

const od_function *called_function(const od_graph *graph, const od_operation *call) {
  const od_attr *name = od_operation_attr(call, "f");
  return name && name->kind == OD_ATTR_FUNCTION
             ? od_graph_find_function(graph, name->value.function.name)
             : NULL;
}

static void keep(void *address) { (void)address; }

void reachable_free(reachable_set *self) {
  tdestroy(self->seen, keep);
  free((void *)self->operations);
}
