#include "sdk/cli/schema_json.h"

#include <inttypes.h>
#include <math.h>

#include "sdk/cli/text.h"

// `items` is an array of values of `kind`. Tensors and functions never appear in a schema.
static void print_item(od_attr_kind kind, const void *items, int64_t index) {
  if (kind == OD_ATTR_INT) {
    printf("%" PRId64, ((const int64_t *)items)[index]);
  } else if (kind == OD_ATTR_FLOAT) {
    const double value = ((const double *)items)[index];
    printf(isfinite(value) ? "%.17g" : "\"%g\"", value);
  } else if (kind == OD_ATTR_BOOL) {
    fputs(((const uint8_t *)items)[index] ? "true" : "false", stdout);
  } else if (kind == OD_ATTR_STRING) {
    print_json_string(stdout, ((const od_string *)items)[index].data);
  } else if (kind == OD_ATTR_TYPE) {
    print_json_string(stdout, od_dtype_name(((const od_dtype *)items)[index]));
  } else {
    print_json_string(stdout, kind == OD_ATTR_SHAPE
                                  ? od_shape_format(((const od_shape *)items)[index]).text
                                  : NULL);
  }
}

static void print_value(const od_attr *attr) {
  if (!attr) {
    fputs("null", stdout);
  } else if (attr->kind & OD_ATTR_LIST) {
    putchar('[');
    for (int64_t i = 0; i < attr->count; i++) {
      fputs(separator(i), stdout);
      print_item(attr->kind & ~OD_ATTR_LIST, attr->value.items, i);
    }
    putchar(']');
  } else {
    print_item(attr->kind, &attr->value, 0);
  }
}

static void open_named_object(int64_t index, const char *name) {
  printf("%s{\"name\": ", separator(index));
  print_json_string(stdout, name);
}

static void print_shape(const od_shape_schema *shape) {
  fputs(", \"shape\": [", stdout);
  for (int64_t axis = 0, printed = 0; axis <= shape->axis_count; axis++) {
    if (axis == shape->ellipsis) printf("%s\"...\"", separator(printed++));
    if (axis == shape->axis_count) break;
    fputs(separator(printed++), stdout);
    print_json_string(stdout, shape->axes[axis].text);
  }
  putchar(']');
}

static void print_arguments(const char *key, const od_arg_schema *const *arguments, int64_t count) {
  printf(", \"%s\": [", key);
  for (int64_t i = 0; i < count; i++) {
    const od_arg_schema *argument = arguments[i];
    open_named_object(i, argument->name);
    print_json_member(stdout, "dtype", argument->type_attr ? NULL : od_dtype_name(argument->dtype));
    print_json_member(stdout, "type_attr", argument->type_attr);
    print_json_member(stdout, "count_attr", argument->count_attr);
    if (argument->flags & OD_ARG_MUTABLE) fputs(", \"mutable\": true", stdout);
    if (argument->flags & OD_ARG_OPTIONAL) fputs(", \"optional\": true", stdout);
    if (argument->shape) print_shape(argument->shape);
    putchar('}');
  }
  putchar(']');
}

static void print_attr(int64_t index, const od_attr_schema *attr) {
  static const char *const kinds[OD_ATTR_LIST] = {
      [OD_ATTR_INT] = "int",       [OD_ATTR_FLOAT] = "float",      [OD_ATTR_BOOL] = "bool",
      [OD_ATTR_STRING] = "string", [OD_ATTR_TYPE] = "type",        [OD_ATTR_SHAPE] = "shape",
      [OD_ATTR_TENSOR] = "tensor", [OD_ATTR_FUNCTION] = "function"};
  open_named_object(index, attr->name);
  printf(attr->kind & OD_ATTR_LIST ? ", \"kind\": \"list(%s)\"" : ", \"kind\": \"%s\"",
         kinds[attr->kind & ~OD_ATTR_LIST]);
  fputs(", \"default\": ", stdout);
  print_value(attr->default_value);
  fputs(", \"allowed\": ", stdout);
  print_value(attr->allowed);
  const od_attr minimum = od_attr_int("minimum", attr->minimum ? *attr->minimum : 0);
  fputs(", \"minimum\": ", stdout);
  print_value(attr->minimum ? &minimum : NULL);
  putchar('}');
}

static void print_kernel(int64_t index, const od_kernel_info *kernel) {
  printf("%s{\"priority\": %" PRId32, separator(index), kernel->priority);
  print_json_member(stdout, "plugin", kernel->plugin);
  print_json_member(stdout, "device", kernel->device);
  print_json_member(stdout, "label", kernel->label);
  print_json_member(stdout, "cpu_features", kernel->cpu_features);
  fputs(", \"types\": {", stdout);
  for (int64_t i = 0; i < kernel->allowed_type_count; i++) {
    fputs(separator(i), stdout);
    print_json_string(stdout, kernel->allowed_types[i].name);
    fputs(": ", stdout);
    print_value(&kernel->allowed_types[i]);
  }
  fputs("}}", stdout);
}

void print_schema_json(const od_schema *schema, const od_list *kernels) {
  open_named_object(0, schema->name);
  print_json_member(stdout, "plugin", schema->plugin);
  print_json_member(stdout, "doc", schema->doc);
  print_json_member(stdout, "signature", schema->signature);
  printf(", \"version\": %" PRIu32 ", \"stateful\": %s", schema->version,
         schema->flags & OD_OP_STATEFUL ? "true" : "false");
  printf(", \"batchable\": %s", schema->flags & OD_OP_BATCHABLE ? "true" : "false");
  print_json_member(stdout, "gradient", *schema->gradient ? schema->gradient : NULL);
  print_arguments("inputs", schema->inputs, schema->input_count);
  print_arguments("outputs", schema->outputs, schema->output_count);
  fputs(", \"attrs\": [", stdout);
  for (int64_t i = 0; i < schema->attr_count; i++) print_attr(i, schema->attrs[i]);
  fputs("], \"kernels\": [", stdout);
  for (int64_t i = 0; i < kernels->count; i++) print_kernel(i, kernels->items[i]);
  fputs("]}", stdout);
}
