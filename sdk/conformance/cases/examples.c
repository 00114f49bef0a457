// An author's examples, from a JSON file beside the plugin.
#include <math.h>

#include "sdk/conformance/cases/elements.h"
#include "sdk/conformance/cases/sources.h"

static const double default_tolerance = 1e-5;

typedef struct example {
  size_t index;
  const char *op;
  json_t *attrs, *inputs, *outputs;
  const char *error;
  double absolute, relative;
} example;

// NOLINTNEXTLINE(bugprone-macro-repeated-side-effects)
#define REFUSE(self, format, ...) \
  job_fail(CHECK_CASES, "example %zu: " format, (self)->index + 1, __VA_ARGS__)

static od_code code_named(const example *self) {
  for (od_code code = OD_CANCELLED; code <= OD_UNAUTHENTICATED; code++) {
    if (strcmp(od_code_name(code), self->error) == 0) return code;
  }
  REFUSE(self, "'%s' is not the name of an error code", self->error);
}

static example example_at(const json_t *examples, size_t index) {
  example self = {.index = index, .absolute = default_tolerance, .relative = default_tolerance};
  const char *comment;
  json_error_t error;
  if (json_unpack_ex(json_array_get(examples, index), &error, JSON_STRICT,
                     "{s:s, s?o, s:o, s?o, s?s, s?F, s?F, s?s}", "op", &self.op, "attrs",
                     &self.attrs, "inputs", &self.inputs, "outputs", &self.outputs, "error",
                     &self.error, "atol", &self.absolute, "rtol", &self.relative, "comment",
                     &comment) != 0) {
    REFUSE(&self, "%s", error.text);
  }
  if (!json_is_array(self.inputs) || (self.outputs && !json_is_array(self.outputs)) ||
      (self.attrs && !json_is_object(self.attrs))) {
    REFUSE(&self, "%s", "\"inputs\" and \"outputs\" must be arrays, and \"attrs\" an object");
  }
  if (self.error && self.outputs) REFUSE(&self, "%s", "it has both \"outputs\" and \"error\"");
  if (self.absolute < 0 || self.relative < 0) REFUSE(&self, "%s", "a tolerance is negative");
  if (self.error) code_named(&self);
  return self;
}

const char *example_op(const json_t *examples, size_t index) {
  return example_at(examples, index).op;
}

static od_dtype dtype_named(const example *self, const json_t *name) {
  for (od_dtype dtype = 0; json_is_string(name) && dtype < OD_DTYPE_END; dtype++) {
    if (od_dtype_bits(dtype) && strcmp(od_dtype_name(dtype), json_string_value(name)) == 0) {
      return dtype;
    }
  }
  REFUSE(self, "%s", "a \"dtype\" is not the name of one");
}

static void set_element(const example *self, od_tensor *tensor, int64_t index, json_t *value) {
  const char *text = json_string_value(value);
  if (tensor->dtype == OD_STRING && text) {
    ((od_string *)tensor->data)[index] = (od_string){text, json_string_length(value)};
  } else if (dtype_is_integer(tensor->dtype) && json_is_integer(value)) {
    const int64_t number = json_integer_value(value);
    od_tensor_set_int(tensor, index, number);
    if (od_tensor_int(tensor, index) != number || (number < 0 && tensor->dtype == OD_UINT64)) {
      REFUSE(self, "%lld does not fit %s", (long long)number, od_dtype_name(tensor->dtype));
    }
  } else if (tensor->dtype == OD_BOOL && json_is_boolean(value)) {
    element_set(tensor, index, json_is_true(value));
  } else if (od_dtype_is_floating(tensor->dtype) &&
             (json_is_number(value) || (text && names_include("nan, inf, -inf", text)))) {
    element_set(tensor, index, text ? strtod(text, NULL) : json_number_value(value));
  } else {
    REFUSE(self, "element %d of a tensor is not of dtype %s", (int)index,
           od_dtype_name(tensor->dtype));
  }
}

// `nesting` is the shape of the arrays, which need not be the tensor's.
static void read_elements(const example *self, od_tensor *tensor, od_shape nesting, json_t *values,
                          int64_t *next) {
  if (!nesting.rank) {
    set_element(self, tensor, (*next)++, values);
    return;
  }
  if (!json_is_array(values) || (int64_t)json_array_size(values) != nesting.dims[0]) {
    REFUSE(self, "%s", "the rows of a tensor differ in length");
  }
  for (int64_t i = 0; i < nesting.dims[0]; i++) {
    read_elements(self, tensor, od_shape_of(nesting.rank - 1, nesting.dims + 1),
                  json_array_get(values, (size_t)i), next);
  }
}

static const od_tensor *read_tensor(test_case *made, const example *self, json_t *written,
                                    od_dtype dtype) {
  json_t *values = written, *sizes = NULL, *name;
  json_error_t error;
  if (json_is_object(written) &&
      json_unpack_ex(written, &error, JSON_STRICT, "{s:o, s?o, s?o}", "values", &values, "shape",
                     &sizes, "dtype", &name) != 0) {
    REFUSE(self, "in a tensor: %s", error.text);
  }
  if (sizes && !json_is_array(sizes)) REFUSE(self, "%s", "a \"shape\" must be an array");
  od_dims nesting = {0}, shape = {0};
  for (const json_t *row = values; json_is_array(row); row = json_array_get(row, 0)) {
    must(od_dims_append(&nesting, (int64_t)json_array_size(row)));
  }
  for (size_t i = 0; i < json_array_size(sizes); i++) {
    const json_t *size = json_array_get(sizes, i);
    must(od_dims_append(&shape, json_is_integer(size) ? json_integer_value(size) : -1));
  }
  if (!sizes) shape = nesting;
  int64_t count, wanted, next = 0;
  must(od_shape_count(od_dims_shape(&nesting), &count));
  must(od_shape_count(od_dims_shape(&shape), &wanted));
  if (count != wanted || count > MAX_CASE_ELEMENTS) {
    REFUSE(self, "a tensor of shape %s has %lld values, and may have at most %d",
           od_shape_format(od_dims_shape(&shape)).text, (long long)count, MAX_CASE_ELEMENTS);
  }
  od_tensor *tensor = od_case_tensor(&made->visible, dtype, od_dims_shape(&shape));
  read_elements(self, tensor, od_dims_shape(&nesting), values, &next);
  return tensor;
}

static void free_list(void *list) { od_list_free(list); }

static void read_attrs(test_case *made, const example *self) {
  const char *name;
  json_t *value;
  json_object_foreach(self->attrs, name, value) {
    char *text = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);
    od_list *parsed;
    od_status status = od_schema_parse_attr(made->rig->schema, name,
                                            text ? text : json_string_value(value), &parsed);
    free(text);
    if (status) REFUSE(self, "%s", status->message);
    case_own(made, free_list, parsed);
    od_case_attr(&made->visible, *(const od_attr *)parsed->items[0]);
  }
}

// By an input's "dtype"; or else the attribute's default, float32, or the first that it allows.
static od_dtype implied_dtype(const step *call, const example *self, const od_attr_schema *attr) {
  od_dtype dtype;
  const od_arg_schema *argument;
  for (int64_t i = 0; (argument = step_argument(call, false, i, &dtype)); i++) {
    const json_t *name = json_object_get(json_array_get(self->inputs, (size_t)i), "dtype");
    if (name && argument->type_attr && strcmp(argument->type_attr, attr->name) == 0) {
      return dtype_named(self, name);
    }
  }
  if (attr->default_value && attr->kind == OD_ATTR_TYPE) return attr->default_value->value.type;
  for (int64_t i = 0; attr->allowed && i < attr->allowed->count; i++) {
    if (attr->allowed->value.types[i] == OD_FLOAT32) return OD_FLOAT32;
  }
  return attr->allowed ? attr->allowed->value.types[0] : OD_FLOAT32;
}

static bool has_the_dtypes(const test_case *made, const step *call, const example *self) {
  const combinations *all = made->types->all;
  for (int i = 0; i < all->attr_count; i++) {
    const od_attr *given = step_attr(call, all->attrs[i]->name);
    od_dtype dtype = given->value.type;
    if (given->kind & OD_ATTR_LIST) dtype = given->count ? given->value.types[0] : OD_FLOAT32;
    if (!json_object_get(self->attrs, given->name))
      dtype = implied_dtype(call, self, all->attrs[i]);
    if (dtype != made->types->dtypes[i]) return false;
  }
  return true;
}

static void read_tensors(test_case *made, const example *self, bool are_outputs) {
  const json_t *list = are_outputs ? self->outputs : self->inputs;
  for (size_t i = 0; i < json_array_size(list); i++) {
    json_t *written = json_array_get(list, i);
    od_dtype dtype;
    const step *call = case_current_step(made);
    if (!(are_outputs ? step_result(call, (int64_t)i, &dtype)
                      : step_argument(call, false, (int64_t)i, &dtype))) {
      REFUSE(self, "%s has only %zu %s", self->op, i, are_outputs ? "outputs" : "inputs");
    }
    const json_t *name = json_object_get(written, "dtype");
    if (name && dtype_named(self, name) != dtype) {
      REFUSE(self, "%s %zu must be %s", are_outputs ? "output" : "input", i, od_dtype_name(dtype));
    }
    if (!are_outputs && json_is_null(written) &&
        step_input_has(call, (int64_t)i, OD_ARG_OPTIONAL)) {
      od_case_input_tensor(&made->visible, NULL);
    } else if (!are_outputs) {
      od_case_input_tensor(&made->visible, read_tensor(made, self, written, dtype));
    } else if (!json_is_null(written)) {
      od_case_expect(&made->visible, (int64_t)i, read_tensor(made, self, written, dtype));
    }
  }
}

void example_case(test_case *made, const json_t *examples, size_t index) {
  const example self = example_at(examples, index);
  const step *call = case_current_step(made);
  made->is_discarded = strcmp(self.op, made->visible.op) != 0;
  if (made->is_discarded) return;
  read_attrs(made, &self);
  made->is_discarded = !has_the_dtypes(made, call, &self);
  if (made->is_discarded) return;
  read_tensors(made, &self, false);
  read_tensors(made, &self, true);
  if (self.error) od_case_expect_error(&made->visible, code_named(&self));
  made->tolerance = (tolerance){
      .is_given = true, .ulps = 1, .absolute = self.absolute, .relative = self.relative};
}
