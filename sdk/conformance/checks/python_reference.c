#include "sdk/conformance/checks/python_reference.h"

#include "sdk/conformance/cases/elements.h"
#include "sdk/conformance/cases/sources.h"
#include "sdk/conformance/host/python_server.h"

bool python_reference_exists(const rig *setup) {
  static json_t *answers;
  if (!python_server_exists()) return false;
  if (!answers) answers = json_object();
  if (!json_object_get(answers, setup->op)) {
    json_t *reply;
    must(python_server_ask(json_pack("{s:s}", "has", setup->op), NULL, 0, &reply));
    json_object_set_new(answers, setup->op, reply);
  }
  return json_is_true(json_object_get(json_object_get(answers, setup->op), "has"));
}

static json_t *sizes_of(od_shape shape) {
  json_t *sizes = shape.rank < 0 ? json_null() : json_array();
  for (int64_t axis = 0; axis < shape.rank; axis++)
    json_array_append_new(sizes, json_integer(shape.dims[axis]));
  return sizes;
}

// JSON has no NaN or infinity, so a float goes as text.
static json_t *item_of(od_attr_kind kind, const void *item) {
  od_attr one = {0};
  memcpy(&one.value, item, attr_item_size(kind));
  switch (kind) {
    case OD_ATTR_INT:
      return json_integer(one.value.integer);
    case OD_ATTR_FLOAT:
      return json_pack("{s:o}", "float", json_sprintf("%a", one.value.real));
    case OD_ATTR_BOOL:
      return json_boolean(one.value.boolean);
    case OD_ATTR_STRING:
      return json_stringn(one.value.string.data, one.value.string.size);
    case OD_ATTR_TYPE:
      return json_string(od_dtype_name(one.value.type));
    case OD_ATTR_SHAPE:
      return sizes_of(one.value.shape);
    default:
      return json_null();
  }
}

static json_t *attrs_of(const step *call) {
  json_t *attrs = json_object();
  for (int64_t i = 0; i < call->schema->attr_count; i++) {
    const od_attr *attr = step_attr(call, call->schema->attrs[i]->name);
    if (!attr) continue;
    const od_attr_kind kind = attr->kind & ~OD_ATTR_LIST;
    json_t *value = kind == attr->kind ? item_of(kind, &attr->value) : json_array();
    for (int64_t at = 0; kind != attr->kind && at < attr->count; at++) {
      json_array_append_new(value, item_of(kind, (const char *)attr->value.items +
                                                     (size_t)at * attr_item_size(kind)));
    }
    json_object_set_new(attrs, call->schema->attrs[i]->name, value);
  }
  return attrs;
}

// NumPy has neither the narrow floats nor 4-bit integers.
static od_dtype sent_dtype(od_dtype dtype) {
  if (od_dtype_is_floating(dtype)) return OD_FLOAT64;
  return dtype == OD_INT4 ? OD_INT8 : (dtype == OD_UINT4 ? OD_UINT8 : dtype);
}

// It takes `source`.
static od_tensor *with_integers_as(od_tensor *source, od_dtype dtype) {
  if (source->dtype == dtype || !dtype_is_integer(dtype)) return source;
  od_tensor *tensor;
  must(od_tensor_allocate(NULL, dtype, od_tensor_shape(source), &tensor));
  must(od_tensor_zero(tensor));
  for (int64_t i = 0; i < source->count; i++)
    od_tensor_set_int(tensor, i, od_tensor_int(source, i));
  od_tensor_release(source);
  return tensor;
}

// Each argument lists its flattened tensors.
static json_t *arguments_of(const step *call, bool is_output, od_tensor *const *inputs) {
  const od_schema *schema = call->schema;
  json_t *arguments = json_array();
  int64_t next = 0;
  for (int64_t i = 0; i < (is_output ? schema->output_count : schema->input_count); i++) {
    const od_arg_schema *argument = (is_output ? schema->outputs : schema->inputs)[i];
    const od_attr *type = argument->type_attr ? step_attr(call, argument->type_attr) : NULL;
    json_t *tensors = json_array();
    for (od_dtype dtype; step_argument(call, is_output, next, &dtype) == argument; next++) {
      const od_tensor *input = is_output ? NULL : inputs[next];
      json_array_append_new(
          tensors, json_pack("{s:s, s:o}", "dtype", od_dtype_name(sent_dtype(dtype)), "shape",
                             input ? sizes_of(od_tensor_shape(input)) : json_null()));
    }
    json_array_append_new(
        arguments,
        json_pack("{s:s, s:b, s:b, s:o}", "name", argument->name, "is_list",
                  argument->count_attr || (type && type->kind & OD_ATTR_LIST), "is_mutable",
                  (int)(argument->flags & OD_ARG_MUTABLE), "tensors", tensors));
  }
  return arguments;
}

static void read_results(const step *call, const json_t *shapes, outcome *out) {
  od_dtype dtype;
  for (size_t i = 0; i < MAX_TENSORS && step_result(call, (int64_t)i, &dtype); i++) {
    const json_t *sizes = json_array_get(shapes, i);
    if (!json_is_array(sizes)) continue;
    const od_dims shape = dims_from_json(sizes);
    od_tensor *result;
    must(od_tensor_allocate(NULL, sent_dtype(dtype), od_dims_shape(&shape), &result));
    must(python_server_read(result->data, od_tensor_bytes(result)));
    out->outputs[0][i] = with_integers_as(result, dtype);
  }
  out->step_count = 1;
}

static bool has_only_numbers(const step *call) {
  od_dtype dtype;
  for (int is_output = 0; is_output < 2; is_output++) {
    for (int64_t i = 0; step_argument(call, is_output, i, &dtype); i++) {
      if (!dtype_is_plain(dtype) || i == MAX_TENSORS) return false;
    }
  }
  return true;
}

void python_reference_run(const test_case *c, const step *call, outcome *out) {
  *out = (outcome){0};
  if (!has_only_numbers(call)) {
    out->error = od_errorf(OD_UNIMPLEMENTED, "strings and objects cannot be sent to Python");
    return;
  }
  od_tensor *inputs[MAX_TENSORS] = {0};
  od_string parts[MAX_TENSORS];
  for (int i = 0; i < call->input_count; i++) {
    const od_tensor *input = call->inputs[i].tensor;
    if (input) inputs[i] = with_integers_as(od_tensor_retain(input), sent_dtype(input->dtype));
    parts[i] =
        input ? (od_string){inputs[i]->data, od_tensor_bytes(inputs[i])} : (od_string){"", 0};
  }
  json_t *reply;
  must(python_server_ask(
      json_pack("{s:s, s:o, s:o, s:o}", "op", c->rig->op, "attrs", attrs_of(call), "inputs",
                arguments_of(call, false, inputs), "outputs", arguments_of(call, true, NULL)),
      parts, call->input_count, &reply));
  for (int i = 0; i < call->input_count; i++) od_tensor_release(inputs[i]);
  const char *error = json_string_value(json_object_get(reply, "error"));
  if (error) {
    out->error = od_errorf(OD_UNKNOWN, "%s", error);
  } else {
    read_results(call, json_object_get(reply, "shapes"), out);
  }
  json_decref(reply);
}
