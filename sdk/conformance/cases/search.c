// Cases from a signature alone. Where it gives an input no shape, one is guessed from the sizes of
// the inputs before, since an op's inputs mostly share sizes.
#include "sdk/conformance/cases/elements.h"
#include "sdk/conformance/cases/signature_sizes.h"
#include "sdk/conformance/cases/sources.h"

enum { LONGEST_LIST = 8, HIGHEST_RANK = 5, LARGEST_CONSTANT = 16 };

typedef union attr_item {
  int64_t integer;
  double real;
  uint8_t boolean;
  od_string string;
  od_dtype type;
  od_shape shape;
  const od_tensor *tensor;
} attr_item;

static bool counts_tensors(const od_schema *schema, const char *attr) {
  for (int64_t i = 0; i < schema->input_count + schema->output_count; i++) {
    const od_arg_schema *argument =
        i < schema->input_count ? schema->inputs[i] : schema->outputs[i - schema->input_count];
    if (argument->count_attr && strcmp(argument->count_attr, attr) == 0) return true;
  }
  return false;
}

static int64_t guess_integer(test_case *self, const od_attr_schema *attr) {
  od_case *c = &self->visible;
  const bool has_minimum = attr->kind == OD_ATTR_INT && attr->minimum;
  if (counts_tensors(self->rig->schema, attr->name)) {
    return (has_minimum ? *attr->minimum : 1) + od_case_int(c, 0, 2);
  }
  const int64_t choice = od_case_int(c, 0, 7);
  const int64_t value = choice == 7 ? (int64_t)4 << od_case_int(c, 0, 5) : choice;
  if (!has_minimum) return choice == 6 ? -1 : value;
  return *attr->minimum > INT32_MAX ? *attr->minimum : *attr->minimum + value;
}

static attr_item guess_item(test_case *self, const od_attr_schema *attr) {
  static const double reals[] = {1, 0.5, 2, 0.001, 0, -1.5};
  od_case *c = &self->visible;
  switch (attr->kind & ~OD_ATTR_LIST) {
    case OD_ATTR_INT:
      return (attr_item){.integer = guess_integer(self, attr)};
    case OD_ATTR_FLOAT:
      return (attr_item){.real = reals[od_case_int(c, 0, sizeof reals / sizeof *reals - 1)]};
    case OD_ATTR_BOOL:
      return (attr_item){.boolean = od_case_chance(c, 50)};
    case OD_ATTR_TYPE:
      return (attr_item){.type = od_case_type(c, attr->name)};
    case OD_ATTR_STRING:
      if (!attr->allowed) return (attr_item){.string = {"text", (uint64_t)od_case_int(c, 0, 4)}};
      return (attr_item){
          .string = attr->allowed->value.strings[od_case_int(c, 0, attr->allowed->count - 1)]};
    case OD_ATTR_FUNCTION:
      od_case_discard(c);
      return (attr_item){0};
    default: {
      const od_dims shape = od_case_shape(c, 0, 2);
      od_tensor *tensor = od_case_tensor(c, OD_FLOAT32, od_dims_shape(&shape));
      od_case_fill(c, tensor, -4, 4);
      if ((attr->kind & ~OD_ATTR_LIST) == OD_ATTR_TENSOR) return (attr_item){.tensor = tensor};
      return (attr_item){.shape = od_tensor_shape(tensor)};
    }
  }
}

static void guess_attr(test_case *self, const od_attr_schema *schema) {
  od_case *c = &self->visible;
  const bool is_type = (schema->kind & ~OD_ATTR_LIST) == OD_ATTR_TYPE;
  if (schema->kind == OD_ATTR_TYPE) return;
  if (schema->default_value && !is_type && !od_case_chance(c, 40)) return;
  od_attr attr = od_attr_zero(schema->name, schema->kind);
  const size_t size = attr_item_size(schema->kind);
  char *items = (char *)&attr.value;
  int64_t count = 1;
  if (schema->kind & OD_ATTR_LIST) {
    const int64_t least = schema->minimum ? *schema->minimum : 0;
    if (least > MAX_TENSORS) od_case_discard(c);
    count = attr.count = least > MAX_TENSORS ? 0 : least + od_case_int(c, 0, LONGEST_LIST / 2);
    attr.value.items = items = case_allocate(self, (size_t)count, size);
  }
  for (int64_t i = 0; i < count; i++) {
    const attr_item item = guess_item(self, schema);
    memcpy(items + (size_t)i * size, &item, size);
  }
  od_case_attr(c, attr);
}

static int64_t guess_size(od_case *c, od_shape model) {
  const int64_t choice = od_case_int(c, 0, 9);
  if (choice < 6 && model.rank) return model.dims[od_case_int(c, 0, model.rank - 1)];
  if (choice == 8) return model.rank;
  return choice == 9 ? od_case_int(c, 1, LARGEST_CONSTANT) : od_case_int(c, 1, 4);
}

static od_dims guess_shape(od_case *c, const step *call) {
  od_dims shape = {0};
  const od_tensor *earlier =
      call->input_count ? call->inputs[od_case_int(c, 0, call->input_count - 1)].tensor : NULL;
  if (!earlier) {
    shape = od_case_shape(c, 0, HIGHEST_RANK - !od_case_chance(c, 20));
    // An op may want a fixed size, such as the four corners of a box.
    if (shape.rank && od_case_chance(c, 15)) {
      shape.dims[od_case_int(c, 0, shape.rank - 1)] = od_case_int(c, 1, LARGEST_CONSTANT);
    }
    return shape;
  }
  const od_shape model = od_tensor_shape(earlier);
  const int64_t choice = od_case_int(c, 0, 9);
  if (choice < 5) {
    const int64_t kept = choice < 3 ? model.rank : od_case_int(c, 1, model.rank);
    const int64_t first = choice == 4 ? 0 : model.rank - kept;
    if (model.rank) must(od_dims_append_range(&shape, model, first, first + kept));
  } else if (choice > 5) {
    shape.rank = choice == 6 ? 1 : (choice == 7 ? model.rank : od_case_int(c, 1, 4));
    for (int64_t axis = 0; axis < shape.rank; axis++) shape.dims[axis] = guess_size(c, model);
  }
  return shape;
}

static bool is_too_large(const od_dims *shape) {
  double count = 1;
  for (int64_t axis = 0; axis < shape->rank; axis++)
    count *= (double)shape->dims[axis] + !shape->dims[axis];
  return count > MAX_CASE_ELEMENTS / 16.0;
}

void search_case(test_case *self) {
  od_case *c = &self->visible;
  const step *call = case_current_step(self);
  for (int64_t i = 0; i < call->schema->attr_count; i++) guess_attr(self, call->schema->attrs[i]);
  if (self->is_discarded) return;
  const signature_sizes sizes = signature_sizes_choose(self, call);
  od_dtype dtype;
  const od_arg_schema *argument;
  while (!self->is_discarded &&
         (argument = step_argument(call, false, call->input_count, &dtype))) {
    if (argument->flags & OD_ARG_OPTIONAL && !od_case_chance(c, 60)) {
      od_case_input_tensor(c, NULL);
      continue;
    }
    const od_dims shape = argument->shape
                              ? signature_sizes_shape(self, call, &sizes, argument->shape)
                              : guess_shape(c, call);
    if (is_too_large(&shape) || call->input_count == MAX_TENSORS) {
      od_case_discard(c);
    } else if (od_case_chance(c, dtype_is_integer(dtype) ? 70 : 20)) {
      // Indices, sizes and the arguments of logarithms.
      const int64_t low = od_case_int(c, 0, 1);
      od_case_input_within(c, od_dims_shape(&shape), (double)low,
                           (double)od_case_int(c, low + !dtype_is_integer(dtype), 4));
    } else {
      od_case_input(c, od_dims_shape(&shape));
    }
  }
}
