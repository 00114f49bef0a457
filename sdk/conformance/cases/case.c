#include "sdk/conformance/cases/case.h"

#include "sdk/conformance/cases/elements.h"

enum { SEED_LIMIT = 9999, SKETCHED_ELEMENTS = 256 };

static test_case *case_of(od_case *c) { return (test_case *)c; }

void case_own(test_case *self, void (*release)(void *object), void *object) {
  must(arena_own(&self->memory, release, object));
}

void *case_allocate(test_case *self, size_t count, size_t size) {
  void *memory = arena_array(&self->memory, (int64_t)count, size);
  if (!memory) job_fail(CHECK_CASES, "the runner is out of memory");
  return memory;
}

static void *copy_of(test_case *self, const void *items, size_t count, size_t size) {
  void *copy = case_allocate(self, count + 1, size);
  return count ? memcpy(copy, items, count * size) : copy;
}

void case_free(test_case *self) { arena_free(&self->memory); }

bool case_is_pure(const test_case *c) {
  return c->step_count == 1 && !(c->rig->schema->flags & OD_OP_STATEFUL);
}

bool case_is_deterministic(const test_case *c) {
  if (!(c->rig->schema->flags & OD_OP_STATEFUL)) return true;
  for (int number = 0; number < c->step_count; number++) {
    for (int i = 0; i < MAX_TENSORS; i++) {
      if (c->steps[number]->expected[i]) return true;
    }
  }
  return false;
}

static void require_room(int64_t index, int limit, const char *what) {
  if (index < 0 || index >= limit) job_fail(CHECK_CASES, "a case may have %d %s", limit, what);
}

size_t attr_item_size(od_attr_kind kind) {
  static const size_t sizes[] = {
      [OD_ATTR_INT] = sizeof(int64_t),        [OD_ATTR_FLOAT] = sizeof(double),
      [OD_ATTR_BOOL] = sizeof(uint8_t),       [OD_ATTR_STRING] = sizeof(od_string),
      [OD_ATTR_TYPE] = sizeof(od_dtype),      [OD_ATTR_SHAPE] = sizeof(od_shape),
      [OD_ATTR_TENSOR] = sizeof(od_tensor *), [OD_ATTR_FUNCTION] = sizeof(od_function_ref)};
  kind &= ~OD_ATTR_LIST;
  return kind > 0 && kind <= OD_ATTR_FUNCTION ? sizes[kind] : 0;
}

static void own_value(test_case *self, od_attr *attr) {
  const od_attr_kind kind = attr->kind & ~OD_ATTR_LIST;
  const bool is_list = attr->kind & OD_ATTR_LIST;
  void *items = &attr->value;
  if (is_list) {
    attr->value.items = items =
        copy_of(self, attr->value.items, (size_t)attr->count, attr_item_size(kind));
  }
  for (int64_t i = 0; i < (is_list ? attr->count : 1); i++) {
    if (kind == OD_ATTR_STRING) {
      od_string *string = (od_string *)items + i;
      string->data = copy_of(self, string->data, string->size, 1);
    } else if (kind == OD_ATTR_SHAPE) {
      od_shape *shape = (od_shape *)items + i;
      shape->dims = copy_of(self, shape->dims, shape->rank > 0 ? shape->rank : 0, sizeof(int64_t));
    }
  }
}

static void set_attr(od_case *c, const od_attr *given) {
  test_case *self = case_of(c);
  step *current = case_current_step(self);
  int index = 0;
  while (index < current->attr_count && strcmp(current->attrs[index].name, given->name) != 0)
    index++;
  require_room(index, MAX_ATTRS - 1, "attributes in a call");
  od_attr *attr = &current->attrs[index];
  *attr = *given;
  attr->name = copy_of(self, given->name, strlen(given->name), 1);
  own_value(self, attr);
  if (index == current->attr_count) current->attr_count++;
}

static int64_t start_step(od_case *c, const char *op) {
  test_case *self = case_of(c);
  require_room(self->step_count, MAX_STEPS, "steps");
  step *added = self->steps[self->step_count++] = case_allocate(self, 1, sizeof *added);
  added->op = copy_of(self, op, strlen(op), 1);
  added->is_subject = strcmp(op, c->op) == 0;
  must(rig_find_op(self->rig, op, &added->schema));
  for (int64_t i = 0; i < added->schema->attr_count; i++) {
    const od_attr_schema *attr = added->schema->attrs[i];
    const od_dtype dtype = combination_dtype(self->types, attr->name);
    if (dtype && attr->kind == OD_ATTR_TYPE) {
      added->attrs[added->attr_count++] = od_attr_type(attr->name, dtype);
    } else if (dtype && attr->kind == (OD_ATTR_TYPE | OD_ATTR_LIST)) {
      added->attrs[added->attr_count++] =
          od_attr_list(attr->name, OD_ATTR_TYPE, 1, copy_of(self, &dtype, 1, sizeof dtype));
    }
  }
  return self->step_count - 1;
}

step *case_current_step(test_case *self) {
  if (!self->step_count) start_step(&self->visible, self->visible.op);
  return self->steps[self->step_count - 1];
}

const od_attr *step_attr(const step *self, const char *name) {
  for (int i = 0; i < self->attr_count; i++) {
    if (strcmp(self->attrs[i].name, name) == 0) return &self->attrs[i];
  }
  for (int64_t i = 0; i < self->schema->attr_count; i++) {
    const od_attr_schema *attr = self->schema->attrs[i];
    if (strcmp(attr->name, name) == 0) return attr->default_value;
  }
  return NULL;
}

static bool same_item(od_attr_kind kind, const void *a, const void *b) {
  if (kind == OD_ATTR_STRING) {
    const od_string *left = a, *right = b;
    return left->size == right->size && memcmp(left->data, right->data, left->size) == 0;
  }
  return memcmp(a, b, attr_item_size(kind)) == 0;
}

bool step_varies(const step *self, const od_attr_schema *attr) {
  const od_attr *given = step_attr(self, attr->name), *usual = attr->default_value;
  const od_attr_kind kind = attr->kind & ~OD_ATTR_LIST;
  if (!usual || given == usual) return !usual;
  if (kind == attr->kind) return !same_item(kind, &given->value, &usual->value);
  bool differs = given->count != usual->count;
  for (int64_t i = 0; !differs && i < given->count; i++) {
    const size_t offset = (size_t)i * attr_item_size(kind);
    differs = !same_item(kind, (const char *)given->value.items + offset,
                         (const char *)usual->value.items + offset);
  }
  return differs;
}

static const od_attr *needed_attr(const step *self, const char *name) {
  const od_attr *attr = name ? step_attr(self, name) : NULL;
  if (name && !attr) {
    job_fail(CHECK_CASES, "%s needs its attribute %s before its tensors", self->op, name);
  }
  return attr;
}

const od_arg_schema *step_argument(const step *self, bool is_output, int64_t index,
                                   od_dtype *out_dtype) {
  const od_schema *schema = self->schema;
  for (int64_t i = 0; i < (is_output ? schema->output_count : schema->input_count); i++) {
    const od_arg_schema *argument = (is_output ? schema->outputs : schema->inputs)[i];
    const od_attr *type = needed_attr(self, argument->type_attr);
    const od_attr *count = needed_attr(self, argument->count_attr);
    const bool is_mixed = type && type->kind & OD_ATTR_LIST;
    const int64_t length = is_mixed ? type->count : (count ? count->value.integer : 1);
    if (index < length) {
      *out_dtype =
          is_mixed ? type->value.types[index] : (type ? type->value.type : argument->dtype);
      return argument;
    }
    index -= length;
  }
  return NULL;
}

bool step_input_has(const step *self, int64_t index, uint64_t flag) {
  od_dtype dtype;
  const od_arg_schema *argument = step_argument(self, false, index, &dtype);
  return argument && argument->flags & flag;
}

const od_arg_schema *step_result(const step *self, int64_t index, od_dtype *out_dtype) {
  const od_arg_schema *argument;
  for (int64_t i = 0; (argument = step_argument(self, true, i, out_dtype)); i++) {
    if (!index--) return argument;
  }
  for (int64_t i = 0; (argument = step_argument(self, false, i, out_dtype)); i++) {
    if (argument->flags & OD_ARG_MUTABLE && !index--) return argument;
  }
  return NULL;
}

static od_dtype next_dtype(od_case *c) {
  const step *current = case_current_step(case_of(c));
  od_dtype dtype;
  if (!step_argument(current, false, current->input_count, &dtype)) {
    job_fail(CHECK_CASES, "%s takes only %d inputs", current->op, current->input_count);
  }
  return dtype;
}

static void add_input(od_case *c, step_input input) {
  step *current = case_current_step(case_of(c));
  require_room(current->input_count, MAX_TENSORS, "inputs in a call");
  current->inputs[current->input_count++] = input;
}

static void input(od_case *c, const od_tensor *tensor) {
  add_input(c, (step_input){.is_absent = !tensor, .tensor = tensor});
}

static void input_from(od_case *c, int64_t earlier, int64_t output) {
  od_dtype dtype;
  if (earlier < 0 || earlier >= case_of(c)->step_count - 1 || output < 0 ||
      !step_result(case_of(c)->steps[earlier], output, &dtype)) {
    job_fail(CHECK_CASES, "no earlier step %d has an output %d", (int)earlier, (int)output);
  }
  add_input(c, (step_input){.step = earlier, .output = output});
}

static void discard(od_case *c) { case_of(c)->is_discarded = true; }

// A case with an object, or a tensor that is too large, is discarded. The generator still gets
// memory to write to, and an empty tensor stands in only where it cannot have any.
static od_tensor *make_tensor(od_case *c, od_dtype dtype, od_shape shape) {
  static const int64_t none = 0;
  if (dtype_is_object(dtype)) {
    discard(c);
    dtype = OD_FLOAT32;
  }
  int64_t count;
  must(od_shape_count(shape, &count));
  if (count > case_of(c)->most_elements) discard(c);
  if (count > case_of(c)->most_elements + MAX_CASE_ELEMENTS) shape = od_shape_of(1, &none);
  od_tensor *tensor;
  must(od_tensor_allocate(NULL, dtype, shape, &tensor));
  must(od_tensor_zero(tensor));
  must(arena_own_tensor(&case_of(c)->memory, tensor));
  return tensor;
}

static void fill(od_case *c, od_tensor *tensor, double low, double high) {
  draw *source = case_of(c)->draw;
  const int64_t seed =
      draw_proposed(source, 0, SEED_LIMIT, random_between(&source->random, 1, SEED_LIMIT));
  if (case_of(c)->is_discarded || (source->is_sketch && tensor->count > SKETCHED_ELEMENTS)) return;
  const bool is_coarse = elements_fill(tensor, low, high, (uint64_t)seed, source->salt);
  if (!od_dtype_is_floating(tensor->dtype)) return;
  ++*(is_coarse ? &case_of(c)->coarse_fills : &case_of(c)->fine_fills);
}

static void sprinkle(od_case *c, od_tensor *tensor) {
  test_case *self = case_of(c);
  self->sprinkled[self->sprinkled_count++ % MOST_SPRINKLED] = tensor;
  draw *source = self->draw;
  const int64_t proposal = random_between(&source->random, 1, SEED_LIMIT);
  const int64_t seed =
      draw_proposed(source, 0, SEED_LIMIT, source->flavour == FLAVOUR_SPECIAL ? proposal : 0);
  if (seed) elements_sprinkle(tensor, (uint64_t)seed);
}

static void expect(od_case *c, int64_t output, const od_tensor *tensor) {
  require_room(output, MAX_TENSORS, "outputs in a call");
  case_current_step(case_of(c))->expected[output] = tensor;
}

static void expect_error(od_case *c, od_code code) {
  case_current_step(case_of(c))->expected_error = code;
}

static void set_tolerance(od_case *c, double ulps, double scale) {
  case_of(c)->tolerance = (tolerance){.is_given = true, .ulps = ulps, .scale = scale};
}

static void keep_dtypes(od_case *c) { case_of(c)->keeps_dtypes = true; }

static od_dtype type(od_case *c, const char *attr) {
  return combination_dtype(case_of(c)->types, attr);
}

static int64_t integer(od_case *c, int64_t low, int64_t high) {
  return draw_integer(case_of(c)->draw, low, high);
}

static int64_t size(od_case *c, int64_t low, int64_t high) {
  return draw_size(case_of(c)->draw, low, high);
}

static void sizes(od_case *c, int64_t low, int64_t count, int64_t *out_sizes) {
  require_room(count - (count > 0), OD_DIMS_MAX_RANK, "axes in a shape");
  draw_sizes(case_of(c)->draw, low, count, out_sizes);
}

void case_begin(test_case *self, rig *setup, const combination *types, draw *source) {
  *self = (test_case){.visible = {.struct_size = sizeof(od_case),
                                  .op = setup->op,
                                  .integer = integer,
                                  .size = size,
                                  .sizes = sizes,
                                  .type = type,
                                  .tensor = make_tensor,
                                  .set = element_set,
                                  .fill = fill,
                                  .sprinkle = sprinkle,
                                  .step = start_step,
                                  .attr = set_attr,
                                  .next_dtype = next_dtype,
                                  .input = input,
                                  .input_from = input_from,
                                  .expect = expect,
                                  .expect_error = expect_error,
                                  .tolerance = set_tolerance,
                                  .keep_dtypes = keep_dtypes,
                                  .discard = discard,
                                  .folder = case_make_folder},
                      .rig = setup,
                      .types = types,
                      .most_elements = MAX_CASE_ELEMENTS,
                      .draw = source};
}
