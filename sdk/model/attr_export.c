#include "sdk/model/attr_export.h"

#include "opdock/sdk/proto_fields.h"
#include "opdock/tensor.h"

static od_status put_any_tensor(od_wire_writer *writer, const od_tensor *tensor) {
  od_tensor *readable;
  OD_TRY(od_tensor_move_to(tensor, NULL, &readable));
  od_status status = od_wire_put_tensor(writer, OD_PB_ATTR_VALUE_TENSOR, readable);
  od_tensor_release(readable);
  return status;
}

static od_status put_function(od_wire_writer *writer, uint32_t field, od_function_ref function) {
  const uint64_t whole = od_wire_begin(writer, field);
  od_wire_put_text(writer, OD_PB_NAME_ATTR_LIST_NAME, function.name);
  for (int64_t i = 0; i < function.attr_count; i++)
    OD_TRY(put_attr(writer, OD_PB_NAME_ATTR_LIST_ATTR, &function.attrs[i]));
  od_wire_end(writer, whole);
  return OD_OK;
}

// Writes one field of an AttrValue or of its ListValue, which use the same field numbers except for
// functions. A single value is passed as item 0 of the attribute's own union.
static od_status put_item(od_wire_writer *writer, od_attr_kind kind, const void *items,
                          int64_t index) {
  switch (kind & ~OD_ATTR_LIST) {
    case OD_ATTR_STRING:
      od_wire_put_bytes(writer, OD_PB_ATTR_VALUE_S, ((const od_string *)items)[index]);
      return OD_OK;
    case OD_ATTR_INT:
      od_wire_put_number(writer, OD_PB_ATTR_VALUE_I, OD_WIRE_VARINT,
                         ((const uint64_t *)items)[index]);
      return OD_OK;
    case OD_ATTR_FLOAT:
      od_wire_put_number(writer, OD_PB_ATTR_VALUE_F, OD_WIRE_32,
                         od_wire_float_bits((float)((const double *)items)[index]));
      return OD_OK;
    case OD_ATTR_BOOL:
      od_wire_put_number(writer, OD_PB_ATTR_VALUE_B, OD_WIRE_VARINT,
                         ((const uint8_t *)items)[index] != 0);
      return OD_OK;
    case OD_ATTR_TYPE:
      od_wire_put_number(writer, OD_PB_ATTR_VALUE_TYPE, OD_WIRE_VARINT,
                         ((const uint32_t *)items)[index]);
      return OD_OK;
    case OD_ATTR_SHAPE:
      od_wire_put_shape(writer, OD_PB_ATTR_VALUE_SHAPE, ((const od_shape *)items)[index]);
      return OD_OK;
    case OD_ATTR_TENSOR:
      return put_any_tensor(writer, ((const od_tensor *const *)items)[index]);
    default:
      return put_function(writer,
                          kind & OD_ATTR_LIST ? OD_PB_LIST_VALUE_FUNC : OD_PB_ATTR_VALUE_FUNC,
                          ((const od_function_ref *)items)[index]);
  }
}

od_status put_attr_value(od_wire_writer *writer, const od_attr *attr) {
  if (attr_placeholder(attr)) {
    od_wire_put_text(writer, OD_PB_ATTR_VALUE_PLACEHOLDER, attr_placeholder(attr));
    return OD_OK;
  }
  if (!(attr->kind & OD_ATTR_LIST)) return put_item(writer, attr->kind, &attr->value, 0);
  const uint64_t list = od_wire_begin(writer, OD_PB_ATTR_VALUE_LIST);
  for (int64_t i = 0; i < attr->count; i++)
    OD_TRY(put_item(writer, attr->kind, attr->value.items, i));
  od_wire_end(writer, list);
  return OD_OK;
}

od_status put_attr(od_wire_writer *writer, uint32_t field, const od_attr *attr) {
  const uint64_t entry = od_wire_begin(writer, field);
  od_wire_put_text(writer, OD_PB_MAP_ENTRY_KEY, attr->name);
  const uint64_t value = od_wire_begin(writer, OD_PB_MAP_ENTRY_VALUE);
  OD_TRY(od_status_prefix(put_attr_value(writer, attr), "attribute '%s'", attr->name));
  od_wire_end(writer, value);
  od_wire_end(writer, entry);
  return OD_OK;
}

static bool is_named(const od_attr_schema *attr, const char *name) {
  return name && strcmp(attr->name, name) == 0;
}

// The attribute that decides an argument's length; null for a single tensor.
static const od_attr_schema *length_attr(const od_schema *schema, const od_arg_schema *arg) {
  for (int64_t i = 0; i < schema->attr_count; i++) {
    const od_attr_schema *attr = schema->attrs[i];
    if (is_named(attr, arg->count_attr) ||
        (attr->kind & OD_ATTR_LIST && is_named(attr, arg->type_attr)))
      return attr;
  }
  return NULL;
}

// An unchecked operation may have any value here, so the result is clamped to keep sums from
// overflowing.
static int64_t length_in(const od_attr *attr) {
  const int64_t length = attr->kind == OD_ATTR_INT ? attr->value.integer : attr->count;
  return length < 0 || length > INT32_MAX ? 0 : length;
}

int64_t argument_length(const od_operation *operation, const od_schema *schema,
                        const od_arg_schema *arg) {
  const od_attr_schema *decider = length_attr(schema, arg);
  if (!decider) return 1;
  const od_attr *given = od_operation_attr(operation, decider->name);
  if (given) return length_in(given);
  // The inputs that the other arguments do not use are divided among the lists that have this
  // length.
  int64_t spare = od_operation_input_count(operation), sharers = 0;
  for (int64_t i = 0; i < schema->input_count; i++) {
    const od_attr_schema *other = length_attr(schema, schema->inputs[i]);
    const od_attr *fixed = other ? od_operation_attr(operation, other->name) : NULL;
    sharers += other == decider;
    spare -= fixed ? length_in(fixed) : !other;
  }
  if (sharers) return spare > 0 ? spare / sharers : 0;
  return decider->default_value ? length_in(decider->default_value) : 0;
}

static od_status input_dtypes(od_graph *graph, od_operation *operation, int64_t first,
                              int64_t count, od_dtype *out_dtypes) {
  for (int64_t i = 0; i < count; i++) {
    od_tensor_spec spec;
    OD_TRY(od_graph_infer(graph, od_input_producer((od_input){operation, first + i}), &spec));
    if (!spec.dtype)
      return od_errorf(OD_FAILED_PRECONDITION, "an input comes from an op that has no definition");
    out_dtypes[i] = spec.dtype;
  }
  return OD_OK;
}

// `dtypes` has room for every input. The attribute is left as it is if no input decides it.
static od_status infer_attr(od_graph *graph, od_operation *operation, const od_schema *schema,
                            const od_attr_schema *wanted, od_dtype *dtypes, od_attr *attr) {
  for (int64_t i = 0, first = 0, length; i < schema->input_count; i++, first += length) {
    const od_arg_schema *arg = schema->inputs[i];
    length = argument_length(operation, schema, arg);
    if (length > od_operation_input_count(operation) - first) break;
    if (is_named(wanted, arg->count_attr)) {
      *attr = od_attr_int(wanted->name, length);
      break;
    }
    const bool is_list = wanted->kind & OD_ATTR_LIST;
    if (!is_named(wanted, arg->type_attr) || (!length && !is_list)) continue;
    OD_TRY(input_dtypes(graph, operation, first, is_list ? length : 1, dtypes));
    *attr = is_list ? od_attr_list(wanted->name, OD_ATTR_TYPE, length, dtypes)
                    : od_attr_type(wanted->name, dtypes[0]);
    break;
  }
  return OD_OK;
}

od_status put_inferred_attrs(od_wire_writer *writer, uint32_t field, od_graph *graph,
                             od_operation *operation, const od_schema *schema) {
  od_dtype *dtypes = calloc((size_t)od_operation_input_count(operation) + 1, sizeof *dtypes);
  if (!dtypes) return od_out_of_memory();
  od_status status = OD_OK;
  for (int64_t i = 0; !status && i < schema->attr_count; i++) {
    const od_attr_schema *wanted = schema->attrs[i];
    if (od_operation_attr(operation, wanted->name)) continue;
    od_attr attr = od_attr_zero(wanted->name, 0);
    status = infer_attr(graph, operation, schema, wanted, dtypes, &attr);
    // A model may omit an attribute that has its default value, even if the input's dtype cannot be
    // inferred.
    if (status && status->code != OD_RESOURCE_EXHAUSTED && wanted->default_value) {
      od_status_free(status);
      status = OD_OK;
    }
    status = od_status_prefix(status, "inferring attribute '%s'", wanted->name);
    if (attr.kind) status = put_attr(writer, field, &attr);
  }
  free(dtypes);
  return status;
}
