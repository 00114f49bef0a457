#include "sdk/conformance/cases/signature_sizes.h"

#include <math.h>

enum { HIGHEST_BATCH_RANK = 3, LARGEST_UNIT = 1024 };

static double leaf_value(const step *call, const int64_t *named, const od_size_term *term) {
  if (term->kind == OD_SIZE_NAME) return (double)named[term->value];
  if (term->kind != OD_SIZE_ATTR) return (double)term->value;
  return (double)step_attr(call, call->schema->attrs[term->value]->name)->value.integer;
}

// Evaluates the operand that ends before `*end`, and moves that back to its start. Doubles are
// exact for any size that a case can have, and show an overflow or a division by zero in the
// result.
static double evaluate(const step *call, const int64_t *named, const od_size_term **end) {
  const od_size_term *term = --*end;
  if (term->kind < OD_SIZE_ADD) return leaf_value(call, named, term);
  const double right = evaluate(call, named, end);
  const double left = evaluate(call, named, end);
  switch (term->kind) {
    case OD_SIZE_ADD:
      return left + right;
    case OD_SIZE_SUBTRACT:
      return left - right;
    case OD_SIZE_MULTIPLY:
      return left * right;
    case OD_SIZE_DIVIDE:
      return floor(left / right);
    case OD_SIZE_REMAINDER:
      return left - floor(left / right) * right;
    case OD_SIZE_MIN:
      return fmin(left, right);
    default:
      return fmax(left, right);
  }
}

// An op whose signature has `k / 32` mostly wants k to be a multiple of 32.
static void round_dividends(const step *call, const od_shape_schema *shape, int64_t *named) {
  for (int64_t axis = 0; shape && axis < shape->axis_count; axis++) {
    const od_size_expression *size = &shape->axes[axis];
    for (int64_t i = 2; i < size->term_count; i++) {
      const od_size_term *dividend = &size->terms[i - 2], *divisor = &size->terms[i - 1];
      if (size->terms[i].kind != OD_SIZE_DIVIDE || dividend->kind != OD_SIZE_NAME ||
          divisor->kind >= OD_SIZE_ADD)
        continue;
      const double unit = leaf_value(call, named, divisor);
      if (unit < 1 || unit > LARGEST_UNIT) continue;
      named[dividend->value] = (int64_t)(ceil((double)named[dividend->value] / unit) * unit);
    }
  }
}

static bool is_inner(const od_schema *schema, int64_t named) {
  for (int64_t i = 0; i < schema->input_count; i++) {
    const od_shape_schema *shape = schema->inputs[i]->shape;
    for (int64_t axis = 0; shape && axis < shape->axis_count; axis++) {
      const od_size_expression *size = &shape->axes[axis];
      for (int64_t term = 0; axis >= shape->axis_count - 2 && term < size->term_count; term++) {
        if (size->terms[term].kind == OD_SIZE_NAME && size->terms[term].value == named) return true;
      }
    }
  }
  return false;
}

// The last axis of `...` is an inner one if an input has at most one axis after it.
static void mark_outer_sizes(const od_schema *schema, int64_t batch_rank, size_plan *drawn,
                             int first) {
  int64_t fewest_after = 2;
  for (int64_t i = 0; i < schema->input_count; i++) {
    const od_shape_schema *shape = schema->inputs[i]->shape;
    if (shape && shape->ellipsis >= 0 && shape->axis_count - shape->ellipsis < fewest_after)
      fewest_after = shape->axis_count - shape->ellipsis;
  }
  for (int64_t i = 0; first + i < drawn->count; i++) {
    drawn->slots[first + i].is_outer =
        i < batch_rank ? batch_rank - i + fewest_after > 2 : !is_inner(schema, i - batch_rank);
  }
}

signature_sizes signature_sizes_choose(test_case *made, const step *call) {
  od_case *c = &made->visible;
  const od_schema *schema = call->schema;
  signature_sizes self = {.named =
                              case_allocate(made, (size_t)schema->size_count + 1, sizeof(int64_t))};
  for (int64_t i = 0; i < schema->input_count; i++) {
    const od_shape_schema *shape = schema->inputs[i]->shape;
    if (!shape || shape->ellipsis < 0) continue;
    self.batch.rank = od_case_int(c, 0, HIGHEST_BATCH_RANK);
    break;
  }

  // They are drawn together, so that any of them can be the large or the empty one.
  const int64_t count = self.batch.rank + schema->size_count;
  int64_t *drawn = case_allocate(made, (size_t)count + 1, sizeof *drawn);
  const int earlier_sizes = made->draw->drawn.count;
  for (int64_t first = 0; first < count; first += OD_DIMS_MAX_RANK) {
    c->sizes(c, 0, count - first < OD_DIMS_MAX_RANK ? count - first : OD_DIMS_MAX_RANK,
             drawn + first);
  }
  mark_outer_sizes(schema, self.batch.rank, &made->draw->drawn, earlier_sizes);
  memcpy(self.batch.dims, drawn, (size_t)self.batch.rank * sizeof *drawn);
  memcpy(self.named, drawn + self.batch.rank, (size_t)schema->size_count * sizeof *drawn);

  if (!schema->size_count || od_case_chance(c, 20)) return self;
  for (int64_t i = 0; i < schema->input_count; i++)
    round_dividends(call, schema->inputs[i]->shape, self.named);
  for (int64_t i = 0; i < schema->output_count; i++)
    round_dividends(call, schema->outputs[i]->shape, self.named);
  return self;
}

od_dims signature_sizes_shape(test_case *made, const step *call, const signature_sizes *sizes,
                              const od_shape_schema *wanted) {
  od_dims shape = {0};
  for (int64_t axis = 0; axis <= wanted->axis_count; axis++) {
    if (axis == wanted->ellipsis)
      must(od_dims_append_range(&shape, od_dims_shape(&sizes->batch), 0, sizes->batch.rank));
    if (axis == wanted->axis_count) break;
    const od_size_expression *size = &wanted->axes[axis];
    const od_size_term *end = size->terms + size->term_count;
    const double value = size->term_count ? evaluate(call, sizes->named, &end)
                                          : (double)od_case_int(&made->visible, 1, 4);
    const bool is_valid = value >= 0 && value <= MAX_CASE_ELEMENTS;
    if (!is_valid) od_case_discard(&made->visible);
    must(od_dims_append(&shape, is_valid ? (int64_t)value : 0));
  }
  return shape;
}
