#include "core/op/signature_shapes.h"

#include <inttypes.h>

#include "core/base/limits.h"
#include "core/base/text.h"

// What is known of a named size, and the input that showed it.
typedef struct known_size {
  bool is_known;
  int64_t value;
  const od_arg_schema *source;
} known_size;

typedef struct shape_match {
  const bound_node *node;
  const od_schema *schema;
  const od_tensor *const *tensors;
  known_size sizes[MAX_NAMED_SIZES];
  // The axes that `...` stands for.
  od_shape batch;
  int64_t batch_dims[MAX_RANK];
  const od_arg_schema *batch_source;
} shape_match;

static od_shape shape_of_input(const shape_match *self, int64_t index) {
  if (!node_has_input(self->node, index)) return od_shape_unknown();
  return self->tensors ? od_tensor_shape(self->tensors[index]) : self->node->inputs[index].shape;
}

// The actual size of the signature's axis. The shape's rank has been checked.
static int64_t dim_for_axis(const od_shape_schema *wanted, od_shape actual, int64_t axis) {
  const bool is_from_end = wanted->ellipsis >= 0 && axis >= wanted->ellipsis;
  return actual.dims[is_from_end ? actual.rank - wanted->axis_count + axis : axis];
}

// Starts an error about one input: "input 'x' has shape [2,3], but must be [..., d]".
static void describe(text *message, const od_arg_schema *arg, od_shape actual) {
  const od_shape_schema *wanted = arg->shape;
  text_append(message, "input '%s' has shape %s, but must be [", arg->name,
              od_shape_format(actual).text);
  for (int64_t axis = 0; axis <= wanted->axis_count; axis++) {
    if (axis == wanted->ellipsis) text_append(message, "%s...", axis ? ", " : "");
    if (axis == wanted->axis_count) break;
    text_append(message, "%s%s", axis || !wanted->ellipsis ? ", " : "", wanted->axes[axis].text);
  }
  text_append(message, "]");
}

static od_status match_batch(shape_match *self, const od_arg_schema *arg, od_shape actual) {
  const od_shape own = {actual.rank - arg->shape->axis_count,
                        actual.rank ? actual.dims + arg->shape->ellipsis : NULL};
  if (!od_shapes_compatible(own, self->batch)) {
    text message = {0};
    describe(&message, arg, actual);
    text_append(&message, ", where ... is %s in input '%s'", od_shape_format(self->batch).text,
                self->batch_source->name);
    return text_to_error(&message, OD_INVALID_ARGUMENT);
  }
  for (int64_t axis = 0; own.dims && axis < own.rank; axis++) {
    if (self->batch.rank < 0 || self->batch_dims[axis] < 0) self->batch_dims[axis] = own.dims[axis];
  }
  if (self->batch.rank < 0) self->batch_source = arg;
  self->batch = od_shape_of(own.rank, self->batch_dims);
  return OD_OK;
}

// Checks the rank, and learns `...` and each size whose axis is its bare name.
static od_status learn_from_input(shape_match *self, const od_arg_schema *arg, od_shape actual) {
  const od_shape_schema *wanted = arg->shape;
  if (wanted->ellipsis < 0 ? actual.rank != wanted->axis_count : actual.rank < wanted->axis_count) {
    text message = {0};
    describe(&message, arg, actual);
    text_append(&message, ", of rank %s%" PRId64, wanted->ellipsis < 0 ? "" : "at least ",
                wanted->axis_count);
    return text_to_error(&message, OD_INVALID_ARGUMENT);
  }
  for (int64_t axis = 0; axis < wanted->axis_count; axis++) {
    const od_size_expression *size = &wanted->axes[axis];
    const int64_t dim = dim_for_axis(wanted, actual, axis);
    if (dim < 0 || size->term_count != 1 || size->terms->kind != OD_SIZE_NAME) continue;
    known_size *named = &self->sizes[size->terms->value];
    if (!named->is_known) *named = (known_size){true, dim, arg};
  }
  return wanted->ellipsis < 0 ? OD_OK : match_batch(self, arg, actual);
}

typedef enum outcome { KNOWN, UNKNOWN, OVERFLOWS, DIVIDES_BY_ZERO } outcome;

static outcome apply_operator(od_size_term_kind kind, int64_t *left, int64_t right) {
  if (kind == OD_SIZE_ADD) return __builtin_add_overflow(*left, right, left) ? OVERFLOWS : KNOWN;
  if (kind == OD_SIZE_SUBTRACT)
    return __builtin_sub_overflow(*left, right, left) ? OVERFLOWS : KNOWN;
  if (kind == OD_SIZE_MULTIPLY)
    return __builtin_mul_overflow(*left, right, left) ? OVERFLOWS : KNOWN;
  if (kind == OD_SIZE_MIN || kind == OD_SIZE_MAX) {
    if ((right < *left) == (kind == OD_SIZE_MIN)) *left = right;
    return KNOWN;
  }
  if (!right) return DIVIDES_BY_ZERO;
  if (*left == INT64_MIN && right == -1) return OVERFLOWS;
  const int64_t remainder = *left % right;
  const bool was_rounded_up = remainder && (remainder < 0) != (right < 0);
  *left = kind == OD_SIZE_DIVIDE ? *left / right - was_rounded_up
                                 : remainder + (was_rounded_up ? right : 0);
  return KNOWN;
}

// Negative if it is not known. A list stands for its first tensor.
static int64_t input_dim(const shape_match *self, const od_size_term *term) {
  int64_t index = 0;
  for (int64_t i = 0; i < term->value; i++)
    index += node_arg_length(self->node, self->schema->inputs[i]);
  if (!node_arg_length(self->node, self->schema->inputs[term->value])) return OD_UNKNOWN_DIM;
  const od_shape shape = shape_of_input(self, index);
  return shape.rank < 0 ? OD_UNKNOWN_DIM
                        : shape.dims[term->axis + (term->axis < 0 ? shape.rank : 0)];
}

static outcome evaluate(const shape_match *self, const od_size_expression *size,
                        int64_t *out_value) {
  int64_t stack[MAX_SIZE_TERMS];
  int64_t depth = 0;
  for (const od_size_term *term = size->terms; term < size->terms + size->term_count; term++) {
    if (term->kind >= OD_SIZE_ADD) {
      if (depth-- < 2) __builtin_unreachable();
      const outcome result = apply_operator(term->kind, &stack[depth - 1], stack[depth]);
      if (result != KNOWN) return result;
    } else if (term->kind == OD_SIZE_NAME) {
      if (!self->sizes[term->value].is_known) return UNKNOWN;
      stack[depth++] = self->sizes[term->value].value;
    } else if (term->kind == OD_SIZE_INPUT_DIM) {
      if ((stack[depth++] = input_dim(self, term)) < 0) return UNKNOWN;
    } else {
      stack[depth++] =
          term->kind == OD_SIZE_ATTR ? self->node->attrs[term->value].value.integer : term->value;
    }
  }
  if (depth) *out_value = stack[0];
  return depth ? KNOWN : UNKNOWN;
}

// Finds the sizes that appear only inside expressions. One that would be negative is taken as zero,
// so that the check of its axis fails. One that is multiplied by zero could be anything, and is
// zero.
static void solve_for_sizes(shape_match *self) {
  for (int64_t i = 0; i < self->schema->size_count; i++) {
    const od_size_expression *formula = &self->schema->sizes[i];
    int64_t value = 0;
    if (self->sizes[i].is_known || evaluate(self, formula, &value) == UNKNOWN) continue;
    self->sizes[i] =
        (known_size){true, value < 0 ? 0 : value, self->schema->inputs[formula->terms->value]};
  }
}

// Appends ", where d is 4 in input 'x'" and so on, for each name in the expression.
static void describe_names(text *message, const shape_match *self, const od_size_expression *size) {
  const char *separator = ", where";
  for (const od_size_term *term = size->terms; term < size->terms + size->term_count; term++) {
    if (term->kind == OD_SIZE_NAME && self->sizes[term->value].is_known) {
      const known_size *named = &self->sizes[term->value];
      text_append(message, "%s %s is %" PRId64 " in input '%s'", separator,
                  self->schema->sizes[term->value].text, named->value, named->source->name);
    } else if (term->kind == OD_SIZE_ATTR) {
      const od_attr *attr = &self->node->attrs[term->value];
      text_append(message, "%s the attribute %s is %" PRId64, separator, attr->name,
                  attr->value.integer);
    } else {
      continue;
    }
    separator = " and";
  }
}

// `*out_dim` is unknown if the expression is.
static od_status compute_size(const shape_match *self, const od_arg_schema *arg,
                              const od_size_expression *size, int64_t *out_dim) {
  *out_dim = OD_UNKNOWN_DIM;
  const outcome result = evaluate(self, size, out_dim);
  if (result == UNKNOWN || (result == KNOWN && *out_dim >= 0)) return OD_OK;
  text message = {0};
  text_append(
      &message, "the size %s of '%s' %s", size->text, arg->name,
      result == KNOWN ? "is negative" : (result == OVERFLOWS ? "overflows" : "divides by zero"));
  describe_names(&message, self, size);
  return text_to_error(&message, OD_INVALID_ARGUMENT);
}

static od_status check_input(shape_match *self, const od_arg_schema *arg, od_shape actual) {
  for (int64_t axis = 0; axis < arg->shape->axis_count; axis++) {
    const od_size_expression *size = &arg->shape->axes[axis];
    const int64_t dim = dim_for_axis(arg->shape, actual, axis);
    int64_t wanted;
    OD_TRY(compute_size(self, arg, size, &wanted));
    if (dim < 0 || wanted < 0 || dim == wanted) continue;
    text message = {0};
    describe(&message, arg, actual);
    text_append(&message, ": its axis %s is %" PRId64 " and not %" PRId64, size->text, dim, wanted);
    describe_names(&message, self, size);
    return text_to_error(&message, OD_INVALID_ARGUMENT);
  }
  return OD_OK;
}

// Visits each input that has a shape in the signature, and a known rank.
static od_status visit_inputs(shape_match *self,
                              od_status (*visit)(shape_match *, const od_arg_schema *, od_shape)) {
  for (int64_t i = 0, index = 0; i < self->schema->input_count; i++) {
    const od_arg_schema *arg = self->schema->inputs[i];
    for (int64_t left = node_arg_length(self->node, arg); left > 0; left--, index++) {
      const od_shape actual = shape_of_input(self, index);
      if (arg->shape && actual.rank >= 0) OD_TRY(visit(self, arg, actual));
    }
  }
  return OD_OK;
}

static od_status make_output_shape(const shape_match *self, const od_arg_schema *arg, arena *memory,
                                   od_shape *out_shape) {
  const od_shape_schema *wanted = arg->shape;
  const int64_t batch_rank = wanted->ellipsis < 0 ? 0 : self->batch.rank;
  *out_shape = od_shape_unknown();
  if (batch_rank < 0) return OD_OK;
  if (wanted->axis_count + batch_rank > MAX_RANK) {
    return od_errorf(OD_INVALID_ARGUMENT, "'%s' would have more than %d axes", arg->name, MAX_RANK);
  }
  int64_t *next = ARENA_NEW(memory, int64_t, wanted->axis_count + batch_rank);
  if (!next) return od_out_of_memory();
  *out_shape = od_shape_of(wanted->axis_count + batch_rank, next);
  for (int64_t axis = 0; axis <= wanted->axis_count; axis++) {
    for (int64_t i = 0; axis == wanted->ellipsis && i < batch_rank; i++)
      *next++ = self->batch_dims[i];
    if (axis < wanted->axis_count) OD_TRY(compute_size(self, arg, &wanted->axes[axis], next++));
  }
  return OD_OK;
}

od_status apply_signature_shapes(const bound_node *node, const od_tensor *const *tensors,
                                 arena *memory, od_shape *output_shapes) {
  const od_schema *schema = &node->op->schema;
  shape_match self = {
      .node = node, .schema = schema, .tensors = tensors, .batch = od_shape_unknown()};
  OD_TRY(visit_inputs(&self, learn_from_input));
  solve_for_sizes(&self);
  OD_TRY(visit_inputs(&self, check_input));
  for (int64_t i = 0, index = 0; i < schema->output_count; i++) {
    const od_arg_schema *arg = schema->outputs[i];
    for (int64_t left = node_arg_length(node, arg); left > 0; left--, index++) {
      if (arg->shape) OD_TRY(make_output_shape(&self, arg, memory, &output_shapes[index]));
    }
  }
  return OD_OK;
}
