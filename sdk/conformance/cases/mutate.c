// Invalid cases, made from valid ones.
#include <math.h>

#include "sdk/conformance/cases/elements.h"
#include "sdk/conformance/cases/sources.h"

static void change_shape(od_case *c, step_input *input) {
  od_dims shape;
  must(od_dims_from_shape(od_tensor_shape(input->tensor), &shape));
  const int64_t choice = shape.rank ? od_case_int(c, 0, 4) : 4;
  int64_t *size = &shape.dims[od_case_int(c, 0, shape.rank - 1)];
  if (choice == 0) ++*size;
  if (choice == 1) *size = *size ? *size - 1 : 2;
  if (choice == 2) *size = !*size;
  if (choice == 3) shape.rank--;
  if (choice == 4) must(od_dims_append(&shape, od_case_int(c, 0, 2)));
  od_tensor *changed = od_case_tensor(c, input->tensor->dtype, od_dims_shape(&shape));
  const size_t element = od_dtype_size(changed->dtype);
  if (!element) od_case_fill(c, changed, -4, 4);
  for (int64_t i = 0; input->tensor->count && i < changed->count; i++) {
    memcpy((char *)changed->data + (size_t)i * element,
           (const char *)input->tensor->data + (size_t)(i % input->tensor->count) * element,
           element);
  }
  input->tensor = changed;
}

// The size of an axis is the first index that is out of range.
static void change_integer(od_case *c, const step *call, od_tensor *tensor) {
  static const double values[] = {-1, 0, 100, -100, INFINITY, -INFINITY};
  enum { VALUE_COUNT = sizeof values / sizeof *values };
  const od_tensor *first = call->inputs[0].is_absent ? tensor : call->inputs[0].tensor;
  const int64_t choice = od_case_int(c, 0, VALUE_COUNT - 1 + first->rank);
  od_case_set(c, tensor, od_case_int(c, 0, tensor->count - 1),
              choice < VALUE_COUNT ? values[choice] : (double)first->dims[choice - VALUE_COUNT]);
}

// The attributes that count tensors are left alone, since the core checks those.
static bool change_attr(od_case *c, step *call) {
  od_attr *attr = &call->attrs[od_case_int(c, 0, call->attr_count - 1)];
  if (attr->kind == OD_ATTR_INT) {
    for (int64_t i = 0; i < call->schema->attr_count; i++) {
      const od_attr_schema *schema = call->schema->attrs[i];
      if (strcmp(schema->name, attr->name) == 0 && schema->minimum) return false;
    }
    attr->value.integer = od_case_int(c, -9, 9);
    return true;
  }
  if (attr->kind != (OD_ATTR_INT | OD_ATTR_LIST) || !attr->count) return false;
  if (od_case_chance(c, 25)) {
    attr->count--;
  } else {
    ((int64_t *)attr->value.integers)[od_case_int(c, 0, attr->count - 1)] = od_case_int(c, -2, 9);
  }
  return true;
}

void mutate_case(test_case *self) {
  od_case *c = &self->visible;
  step *call = case_current_step(self);
  self->origin = ORIGIN_MUTATION;
  if (self->step_count > 1 || call->expected_error || !call->input_count) {
    od_case_discard(c);
    return;
  }
  memset(call->expected, 0, sizeof call->expected);
  if (call->attr_count && od_case_chance(c, 25) && change_attr(c, call)) return;
  step_input *input = &call->inputs[od_case_int(c, 0, call->input_count - 1)];
  if (input->is_absent) {
    od_case_discard(c);
  } else if (dtype_is_integer(input->tensor->dtype) && input->tensor->count &&
             od_case_chance(c, 75)) {
    change_integer(c, call, (od_tensor *)input->tensor);
  } else {
    change_shape(c, input);
  }
}
