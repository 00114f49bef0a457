#include "sdk/frameworks/common/arguments.h"

const od_attr_schema *length_attr_of(const od_schema *schema, const od_arg_schema *arg) {
  const char *name = arg->count_attr ? arg->count_attr : arg->type_attr;
  for (int64_t i = 0; name && i < schema->attr_count; i++) {
    const od_attr_schema *attr = schema->attrs[i];
    if (strcmp(attr->name, name) == 0 && attr->kind != OD_ATTR_TYPE) return attr;
  }
  return NULL;
}

// Negative if no attribute gives it.
static int64_t given_length(const flat_call *call, const od_arg_schema *arg) {
  const od_attr_schema *length = length_attr_of(call->schema, arg);
  for (int64_t i = 0; length && i < call->attr_count; i++) {
    const od_attr *attr = &call->attrs[i];
    if (strcmp(attr->name, length->name) == 0)
      return attr->kind == OD_ATTR_INT ? attr->value.integer : attr->count;
  }
  return length ? -1 : 1;
}

const od_arg_schema *argument_at(const flat_call *call, int64_t index) {
  const od_schema *schema = call->schema;
  int64_t spare = call->input_count, open_lists = 0;
  for (int64_t i = 0; i < schema->input_count; i++) {
    const int64_t length = given_length(call, schema->inputs[i]);
    open_lists += length < 0;
    if (length > 0) spare -= length < spare ? length : spare;
  }
  for (int64_t i = 0; i < schema->input_count; i++) {
    const int64_t length = given_length(call, schema->inputs[i]);
    index -= length < 0 && open_lists ? spare / open_lists : length;
    if (index < 0) return schema->inputs[i];
  }
  return NULL;
}
