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

// An author with a generator of their own was never asked to refuse a negative epsilon, say.
static double guess_real(test_case *self, const od_attr_schema *attr) {
  static const double reals[] = {1, 0.5, 2, 0.001, 10, 0, -1.5};
  enum { POSITIVE_COUNT = 5, COUNT = sizeof reals / sizeof *reals };
  const bool stays_positive = attr->kind == OD_ATTR_FLOAT && attr->default_value &&
                              attr->default_value->value.real > 0 && rig_generator(self->rig);
  return reals[od_case_int(&self->visible, 0, (stays_positive ? POSITIVE_COUNT : COUNT) - 1)];
}

static attr_item guess_item(test_case *self, const od_attr_schema *attr) {
  od_case *c = &self->visible;
  switch (attr->kind & ~OD_ATTR_LIST) {
    case OD_ATTR_INT:
      return (attr_item){.integer = guess_integer(self, attr)};
    case OD_ATTR_FLOAT:
      return (attr_item){.real = guess_real(self, attr)};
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

void guess_attr(test_case *self, const od_attr_schema *schema) {
  od_case *c = &self->visible;
  if (schema->kind == OD_ATTR_TYPE) return;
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
  return choice == 9 ? od_case_int(c, 1, LARGEST_CONSTANT) : od_case_size(c, 1, LARGEST_SIZE);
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

static bool is_too_large(const test_case *self, const od_dims *shape) {
  double count = 1;
  for (int64_t axis = 0; axis < shape->rank; axis++)
    count *= (double)shape->dims[axis] + !shape->dims[axis];
  return count > (double)self->most_elements;
}

static void guess_attrs(test_case *self, const od_schema *schema) {
  for (int64_t i = 0; i < schema->attr_count; i++) {
    const od_attr_schema *attr = schema->attrs[i];
    const bool is_type = (attr->kind & ~OD_ATTR_LIST) == OD_ATTR_TYPE;
    if (is_type || !attr->default_value || od_case_chance(&self->visible, 40))
      guess_attr(self, attr);
  }
}

// settings_read has checked that each is an array of sizes, or null.
static const json_t *given_shape(const json_t *shapes, const step *call, const char *name) {
  const json_t *found = json_is_array(shapes) ? json_array_get(shapes, (size_t)call->input_count)
                                              : json_object_get(shapes, name);
  return json_is_array(found) ? found : NULL;
}

od_dims dims_from_json(const json_t *sizes) {
  od_dims shape = {0};
  for (size_t i = 0; i < json_array_size(sizes); i++)
    must(od_dims_append(&shape, json_integer_value(json_array_get(sizes, i))));
  return shape;
}

static bool uses_every_shape(const json_t *shapes, const step *call) {
  if (json_is_array(shapes)) return json_array_size(shapes) <= (size_t)call->input_count;
  size_t used = 0;
  for (int64_t i = 0; i < call->schema->input_count; i++)
    used += json_object_get(shapes, call->schema->inputs[i]->name) != NULL;
  return used == json_object_size(shapes);
}

void search_case(test_case *self, const json_t *shapes) {
  od_case *c = &self->visible;
  const step *call = case_current_step(self);
  guess_attrs(self, call->schema);
  if (self->is_discarded) return;
  if (shapes) self->most_elements = MAX_GIVEN_ELEMENTS;
  const signature_sizes sizes = signature_sizes_choose(self, call);
  od_dtype dtype;
  const od_arg_schema *argument;
  while (!self->is_discarded &&
         (argument = step_argument(call, false, call->input_count, &dtype))) {
    const json_t *given = given_shape(shapes, call, argument->name);
    if (argument->flags & OD_ARG_OPTIONAL && (shapes ? !given : !od_case_chance(c, 60))) {
      od_case_input_tensor(c, NULL);
      continue;
    }
    const od_dims shape = shapes ? dims_from_json(given)
                          : argument->shape
                              ? signature_sizes_shape(self, call, &sizes, argument->shape)
                              : guess_shape(c, call);
    if ((shapes && !given) || is_too_large(self, &shape) || call->input_count == MAX_TENSORS) {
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
  if (!uses_every_shape(shapes, call)) od_case_discard(c);
}
