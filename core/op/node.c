#include "core/op/node.h"

#include <inttypes.h>

#include "core/base/limits.h"
#include "core/op/attr.h"
#include "core/op/schema.h"
#include "core/tensor/tensor.h"

// An attribute is "open", and has kind zero, until it is given, inferred or defaulted.
static od_attr *attr_slot(const bound_node *self, const char *name) {
  const int64_t index = schema_attr_index(&self->op->schema, name);
  return index < 0 ? NULL : &self->attrs[index];
}

const od_attr *node_attr(const bound_node *self, const char *name) { return attr_slot(self, name); }

od_status node_error(const char *name, const char *op_name, od_status status) {
  if (strcmp(name, op_name) == 0) return od_status_prefix(status, "%s", name);
  return od_status_prefix(status, "node '%s' (%s)", name, op_name);
}

static od_status wrong_kind(const od_attr *attr, od_attr_kind wanted) {
  return od_errorf(OD_INVALID_ARGUMENT, "attribute '%s' must be of kind %s, but is of kind %s",
                   attr->name, attr_kind_name(wanted), attr_kind_name(attr->kind));
}

static od_status take_given_attrs(bound_node *self, const od_attr *attrs, int64_t count) {
  const od_schema *schema = &self->op->schema;
  for (int64_t i = 0; i < count; i++) {
    const od_attr *attr = &attrs[i];
    if (strcmp(attr->name, LABEL_ATTR) == 0) {
      if (attr->kind != OD_ATTR_STRING) return wrong_kind(attr, OD_ATTR_STRING);
      self->label = attr->value.string.data;
    }
    if (attr->name[0] == '_') continue;
    const int64_t index = schema_attr_index(schema, attr->name);
    if (index < 0) return schema_unknown_attr(schema, attr->name);
    const od_attr_kind wanted = schema->attrs[index]->kind;
    const bool is_empty_list = attr_is_list(attr->kind) && attr->count == 0;
    if (attr->kind != wanted && !(is_empty_list && attr_is_list(wanted))) {
      return wrong_kind(attr, wanted);
    }
    self->attrs[index] = *attr;
    self->attrs[index].kind = wanted;
    OD_TRY(schema_check_value(schema->attrs[index], &self->attrs[index]));
  }
  return OD_OK;
}

static od_status start_binding(arena *memory, const op *definition, const char *name,
                               const od_attr *attrs, int64_t attr_count, bound_node *self) {
  *self = (bound_node){.op = definition, .name = name, .label = ""};
  self->attrs = ARENA_NEW(memory, od_attr, definition->schema.attr_count);
  return self->attrs ? take_given_attrs(self, attrs, attr_count) : od_out_of_memory();
}

// The attribute that decides an argument's length; -1 for a single tensor.
static int64_t length_attr_index(const od_schema *schema, const od_arg_schema *arg) {
  if (arg->count_attr) return schema_attr_index(schema, arg->count_attr);
  const int64_t index = arg->type_attr ? schema_attr_index(schema, arg->type_attr) : -1;
  return index >= 0 && attr_is_list(schema->attrs[index]->kind) ? index : -1;
}

int64_t node_arg_length(const bound_node *self, const od_arg_schema *arg) {
  const int64_t index = length_attr_index(&self->op->schema, arg);
  if (index < 0) return 1;
  return arg->count_attr ? self->attrs[index].value.integer : self->attrs[index].count;
}

static od_status add_arg_length(const bound_node *self, const od_arg_schema *arg, int64_t *total) {
  const int64_t length = node_arg_length(self, arg);
  if (length < 0 || length > MAX_NODE_TENSORS - *total) {
    return od_errorf(OD_INVALID_ARGUMENT,
                     "'%s' would have %" PRId64 " tensors, but a node may have 0 to %d", arg->name,
                     length, MAX_NODE_TENSORS);
  }
  *total += length;
  return OD_OK;
}

// A list of types starts out as unknown dtypes, for the inputs to fill in.
static od_status set_length(arena *memory, bound_node *self, int64_t index, int64_t length) {
  const od_attr_schema *schema = self->op->schema.attrs[index];
  if (!attr_is_list(schema->kind)) {
    self->attrs[index] = od_attr_int(schema->name, length);
    return schema_check_value(schema, &self->attrs[index]);
  }
  const od_dtype *dtypes = ARENA_NEW(memory, od_dtype, length);
  self->attrs[index] = od_attr_list(schema->name, OD_ATTR_TYPE, length, dtypes);
  return dtypes ? OD_OK : od_out_of_memory();
}

static int64_t count_trailing_optionals(const od_schema *schema) {
  int64_t count = 0;
  while (count < schema->input_count &&
         schema->inputs[schema->input_count - 1 - count]->flags & OD_ARG_OPTIONAL) {
    count++;
  }
  return count;
}

// Infers the length of list arguments from the number of inputs. That can decide only one open
// attribute, though several lists may share it.
static od_status settle_input_lengths(arena *memory, bound_node *self) {
  const od_schema *schema = &self->op->schema;
  int64_t fixed = 0;
  int64_t open = -1;
  int64_t sharers = 0;
  for (int64_t i = 0; i < schema->input_count; i++) {
    const int64_t index = length_attr_index(schema, schema->inputs[i]);
    if (index < 0 || self->attrs[index].kind) {
      OD_TRY(add_arg_length(self, schema->inputs[i], &fixed));
    } else if (open < 0 || open == index) {
      open = index;
      sharers++;
    } else {
      return od_errorf(OD_INVALID_ARGUMENT,
                       "give attribute '%s' or '%s': the inputs cannot decide both lengths",
                       schema->attrs[open]->name, schema->attrs[index]->name);
    }
  }
  const int64_t spare = self->input_count - fixed;
  if (sharers && spare >= 0 && spare % sharers == 0) {
    return set_length(memory, self, open, spare / sharers);
  }
  if (!sharers && spare <= 0 && -spare <= count_trailing_optionals(schema)) {
    self->input_count = fixed;
    return OD_OK;
  }
  text message = {0};
  text_append(&message, "it takes %s%" PRId64 " input%s (", sharers ? "lists, and " : "", fixed,
              fixed == 1 ? "" : "s");
  for (int64_t i = 0; i < schema->input_count; i++) {
    text_append(&message, "%s%s", i ? ", " : "", schema->inputs[i]->name);
  }
  text_append(&message, "), but got %" PRId64, self->input_count);
  return text_to_error(&message, OD_INVALID_ARGUMENT);
}

// Where the dtype of an argument's tensor is kept; null if the schema fixes it.
static od_dtype *dtype_slot(const bound_node *self, const od_arg_schema *arg, int64_t position) {
  if (!arg->type_attr) return NULL;
  od_attr *attr = attr_slot(self, arg->type_attr);
  return attr_is_list(attr->kind) ? (od_dtype *)attr->value.types + position : &attr->value.type;
}

static od_status infer_dtype(bound_node *self, const od_arg_schema *arg, int64_t position,
                             int64_t input) {
  const od_dtype actual = self->inputs[input].dtype;
  od_dtype *slot = dtype_slot(self, arg, position);
  const od_dtype wanted = slot ? *slot : arg->dtype;
  if (!actual || actual == wanted) return OD_OK;
  if (wanted || !slot) {
    return od_errorf(OD_INVALID_ARGUMENT, "input %" PRId64 " ('%s') must be %s%s%s%s, but is %s",
                     input, arg->name, od_dtype_name(wanted), slot ? ", as " : "",
                     slot ? arg->type_attr : "", slot ? " is" : "", od_dtype_name(actual));
  }
  od_attr *attr = attr_slot(self, arg->type_attr);
  if (!attr->kind) *attr = od_attr_zero(arg->type_attr, OD_ATTR_TYPE);
  *slot = actual;
  return OD_OK;
}

static od_status leave_out(arena *memory, bound_node *self, const od_arg_schema *arg,
                           int64_t input) {
  if (!(arg->flags & OD_ARG_OPTIONAL)) {
    return od_errorf(OD_INVALID_ARGUMENT, "input %" PRId64 " ('%s') is null, but is not optional",
                     input, arg->name);
  }
  bool *is_absent =
      self->is_absent ? (bool *)self->is_absent : ARENA_NEW(memory, bool, self->input_count);
  if (!is_absent) return od_out_of_memory();
  is_absent[input] = true;
  self->is_absent = is_absent;
  self->inputs[input] = (od_tensor_spec){OD_DTYPE_UNKNOWN, od_shape_unknown(), NULL};
  return OD_OK;
}

static od_status infer_dtypes(arena *memory, bound_node *self) {
  const od_schema *schema = &self->op->schema;
  int64_t input = 0;
  for (int64_t i = 0; i < schema->input_count; i++) {
    const int64_t length = node_arg_length(self, schema->inputs[i]);
    for (int64_t position = 0; position < length; position++) {
      if (self->inputs[input].dtype == OD_DTYPE_ABSENT) {
        OD_TRY(leave_out(memory, self, schema->inputs[i], input));
      }
      OD_TRY(infer_dtype(self, schema->inputs[i], position, input++));
    }
  }
  return OD_OK;
}

// Gives each open attribute its default. Returns one that has none, or null.
static const od_attr_schema *fill_defaults(bound_node *self) {
  const od_schema *schema = &self->op->schema;
  const od_attr_schema *open = NULL;
  for (int64_t i = schema->attr_count - 1; i >= 0; i--) {
    if (self->attrs[i].kind) continue;
    if (schema->attrs[i]->default_value) {
      self->attrs[i] = *schema->attrs[i]->default_value;
    } else {
      open = schema->attrs[i];
    }
  }
  return open;
}

static od_status list_dtypes(arena *memory, const bound_node *self,
                             const od_arg_schema *const *args, int64_t arg_count,
                             od_dtype **out_dtypes, int64_t *out_count) {
  *out_count = 0;
  for (int64_t i = 0; i < arg_count; i++) OD_TRY(add_arg_length(self, args[i], out_count));
  od_dtype *next = *out_dtypes = ARENA_NEW(memory, od_dtype, *out_count);
  if (!next) return od_out_of_memory();
  for (int64_t i = 0; i < arg_count; i++) {
    const int64_t length = node_arg_length(self, args[i]);
    for (int64_t position = 0; position < length; position++) {
      const od_dtype *slot = dtype_slot(self, args[i], position);
      *next++ = slot ? *slot : args[i]->dtype;
    }
  }
  return OD_OK;
}

od_dtype node_newer_dtype(const bound_node *self, uint32_t abi_minor) {
  for (int64_t i = 0; abi_minor < OD_ABI_MINOR && i < self->op->schema.attr_count; i++) {
    const od_attr *attr = &self->attrs[i];
    const od_attr_kind kind = attr_item_kind(attr->kind);
    for (int64_t k = 0;
         (kind == OD_ATTR_TYPE || kind == OD_ATTR_TENSOR) && k < attr_item_count(attr); k++) {
      const od_dtype dtype = kind == OD_ATTR_TYPE
                                 ? ((const od_dtype *)attr_items(attr))[k]
                                 : ((const od_tensor *const *)attr_items(attr))[k]->dtype;
      if (od_dtype_abi_minor(dtype) > abi_minor) return dtype;
    }
  }
  const od_schema *schema = &self->op->schema;
  for (int64_t i = 0; abi_minor < OD_ABI_MINOR && i < schema->input_count + schema->output_count;
       i++) {
    const od_dtype dtype =
        (i < schema->input_count ? schema->inputs[i] : schema->outputs[i - schema->input_count])
            ->dtype;
    if (od_dtype_abi_minor(dtype) > abi_minor) return dtype;
  }
  return OD_DTYPE_UNKNOWN;
}

static od_status check_mutable_inputs(const bound_node *self) {
  const od_schema *schema = &self->op->schema;
  for (int64_t i = 0, input = 0; i < schema->input_count; i++) {
    const od_arg_schema *arg = schema->inputs[i];
    for (int64_t left = node_arg_length(self, arg); left > 0; left--, input++) {
      const od_tensor_spec *spec = &self->inputs[input];
      if (!(arg->flags & OD_ARG_MUTABLE) || (dtype_is_plain(spec->dtype) && !spec->value)) continue;
      return od_errorf(OD_INVALID_ARGUMENT,
                       "it writes input %" PRId64 " ('%s'), which cannot be a %s", input, arg->name,
                       spec->value ? "read-only constant" : od_dtype_name(spec->dtype));
    }
  }
  return OD_OK;
}

// Every attribute has a value by now.
static od_status finish_binding(arena *memory, bound_node *self) {
  const od_schema *schema = &self->op->schema;
  for (int64_t i = 0; i < schema->attr_count; i++) {
    OD_TRY(schema_check_value(schema->attrs[i], &self->attrs[i]));
  }
  const od_dtype newer = node_newer_dtype(self, self->op->abi_minor);
  if (newer) {
    return od_errorf(OD_INVALID_ARGUMENT, "its plugin was built for ABI 1.%u, which has no %s",
                     self->op->abi_minor, od_dtype_name(newer));
  }
  OD_TRY(list_dtypes(memory, self, schema->inputs, schema->input_count, &self->input_dtypes,
                     &self->input_count));
  OD_TRY(list_dtypes(memory, self, schema->outputs, schema->output_count, &self->output_dtypes,
                     &self->output_count));
  const bool has_inputs = self->inputs;
  if (!has_inputs) self->inputs = ARENA_NEW(memory, od_tensor_spec, self->input_count);
  self->output_shapes = ARENA_NEW(memory, od_shape, self->output_count);
  if (!self->inputs || !self->output_shapes) return od_out_of_memory();
  for (int64_t i = 0; i < self->input_count; i++) {
    self->inputs[i].dtype = self->input_dtypes[i];
    if (!has_inputs) self->inputs[i].shape = od_shape_unknown();
  }
  for (int64_t i = 0; i < self->output_count; i++) self->output_shapes[i] = od_shape_unknown();
  return self->op->input_flags & OD_ARG_MUTABLE ? check_mutable_inputs(self) : OD_OK;
}

od_status node_bind(arena *memory, const op *definition, const char *name, const od_attr *attrs,
                    int64_t attr_count, const od_tensor_spec *inputs, int64_t input_count,
                    bound_node *out_node) {
  OD_TRY(start_binding(memory, definition, name, attrs, attr_count, out_node));
  out_node->input_count = input_count;
  OD_TRY(settle_input_lengths(memory, out_node));
  out_node->inputs = ARENA_NEW(memory, od_tensor_spec, out_node->input_count);
  if (!out_node->inputs) return od_out_of_memory();
  for (int64_t i = 0; i < out_node->input_count; i++) {
    out_node->inputs[i] = i < input_count ? inputs[i] : od_spec_like(NULL);
  }
  OD_TRY(infer_dtypes(memory, out_node));
  const od_attr_schema *open = fill_defaults(out_node);
  if (open) {
    return od_errorf(OD_INVALID_ARGUMENT, "attribute '%s', of kind %s, must be given", open->name,
                     attr_kind_name(open->kind));
  }
  return finish_binding(memory, out_node);
}

od_status node_bind_attrs(arena *memory, const op *definition, const od_attr *attrs,
                          int64_t attr_count, bound_node *out_node, bool *out_is_complete) {
  OD_TRY(start_binding(memory, definition, definition->schema.name, attrs, attr_count, out_node));
  *out_is_complete = !fill_defaults(out_node);
  return *out_is_complete ? finish_binding(memory, out_node) : OD_OK;
}

// Negative if there is none.
static int64_t output_named(const bound_node *self, const char *name) {
  const size_t length = strcspn(name, ":");
  char *end = NULL;
  const int64_t item = name[length] ? strtoll(name + length + 1, &end, 10) : 0;
  int64_t first = 0;
  for (int64_t i = 0; i < self->op->schema.output_count; i++) {
    const od_arg_schema *arg = self->op->schema.outputs[i];
    const int64_t count = node_arg_length(self, arg);
    if (strncmp(arg->name, name, length) == 0 && !arg->name[length]) {
      return item >= 0 && item < count && !(end && *end) ? first + item : -1;
    }
    first += count;
  }
  return -1;
}

od_status node_renumber_outputs(arena *memory, const bound_node *self, const od_attr *note,
                                size_t item_bytes, void **items, int64_t *count) {
  if (!note || note->kind != (OD_ATTR_STRING | OD_ATTR_LIST)) return OD_OK;
  char *renumbered = arena_array(memory, note->count, item_bytes);
  if (!renumbered) return od_out_of_memory();
  for (int64_t i = 0; i < note->count; i++) {
    const char *name = note->value.strings[i].data;
    const int64_t output = output_named(self, name);
    if (output < 0) return od_errorf(OD_INVALID_ARGUMENT, "it has no output '%s'", name);
    memcpy(renumbered + (size_t)i * item_bytes, (char *)*items + (size_t)output * item_bytes,
           item_bytes);
  }
  *items = renumbered;
  *count = note->count;
  return OD_OK;
}
