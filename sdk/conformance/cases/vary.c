// Valid cases that no generator thought of, made from those that one did.
#include <float.h>
#include <math.h>

#include "sdk/conformance/cases/elements.h"
#include "sdk/conformance/cases/sources.h"
#include "sdk/conformance/generators/generators.h"

typedef struct magnitude {
  double factor, offset;
  bool is_for_all;  // Otherwise it is for one input.
} magnitude;

// Values start within [-4, 4]. The factors pass the ends of approximations, the overflow of exp,
// the range of float16 and that of int32, and still leave the cube of any value within float32. A
// power of two keeps signs, order and ties.
static const magnitude magnitudes[MAGNITUDE_COUNT] = {
    {0x1p2, 0, true},   {0x1p5, 0, true},   {0x1p11, 0, true},   {0x1p-10, 0, true},
    {0x1p-20, 0, true}, {0x1p32, 0, false}, {0x1p-40, 0, false}, {0x1p7, 0, false},
    {0x1p16, 0, false}, {1, 1024, false}};

// Another input may have the same tensor, so a changed one is a copy.
static od_tensor *replace_input(test_case *self, step_input *input) {
  od_tensor *copy = tensor_copy_to_host(input->tensor);
  must(arena_own_tensor(&self->memory, copy));
  input->tensor = copy;
  return copy;
}

static bool is_floating(const step_input *input) {
  return input->tensor && od_dtype_is_floating(input->tensor->dtype);
}

static void rescale(test_case *self, step_input *input, magnitude change) {
  od_tensor *tensor = replace_input(self, input);
  const double highest = float_limits_of(tensor->dtype).highest;
  for (int64_t i = 0; i < tensor->count; i++) {
    const double value = real_at(tensor, i) * change.factor + change.offset;
    if (isfinite(value)) set_real_at(tensor, i, fmin(fmax(value, -highest), highest));
  }
  self->is_rescaled = true;
}

static void vary_magnitude(test_case *self, step *call, magnitude change) {
  int floating_count = 0;
  for (int i = 0; i < call->input_count; i++) floating_count += is_floating(&call->inputs[i]);
  int64_t left =
      od_case_chance(&self->visible, 50) ? od_case_int(&self->visible, 0, floating_count - 1) : 0;
  for (step_input *each = call->inputs; each < call->inputs + call->input_count; each++) {
    if (is_floating(each) && (change.is_for_all || !left--)) rescale(self, each, change);
  }
  self->is_discarded |= !floating_count;
}

// A standard generator that sets an attribute knows which values have a defined result.
static void vary_attribute(test_case *self, const step *call, int64_t index, bool is_standard) {
  const od_attr_schema *attr = index < call->schema->attr_count ? call->schema->attrs[index] : NULL;
  if (attr && attr->default_value &&
      (!is_standard || step_attr(call, attr->name) == attr->default_value)) {
    guess_attr(self, attr);
  }
  self->is_discarded |= !attr || !step_varies(call, attr);
}

static void leave_out(test_case *self, step *call, int64_t index) {
  self->is_discarded |= index >= call->input_count || !step_input_has(call, index, OD_ARG_OPTIONAL);
  if (!self->is_discarded) call->inputs[index] = (step_input){.is_absent = true};
}

static bool may_be_special(const test_case *self, const step_input *input) {
  for (int i = 0; i < MOST_SPRINKLED; i++) {
    if (is_floating(input) && self->sprinkled[i] == input->tensor) return true;
  }
  return false;
}

// Of those that may hold any value, one of the largest inputs among those whose rows are longest;
// or null.
static od_tensor *widest_input(test_case *self, step *call) {
  step_input *widest = NULL;
  int64_t most = 0;
  const int64_t first = od_case_int(&self->visible, 0, call->input_count - 1);
  for (int i = 0; i < call->input_count; i++) {
    step_input *each = &call->inputs[(first + i) % call->input_count];
    if (!each->tensor || !each->tensor->count || !each->tensor->rank || !may_be_special(self, each))
      continue;
    const int64_t width = each->tensor->dims[each->tensor->rank - 1];
    if (width < most || (widest && width == most && each->tensor->count <= widest->tensor->count))
      continue;
    widest = each;
    most = width;
  }
  self->is_discarded |= !widest;
  return widest ? replace_input(self, widest) : NULL;
}

static void vary_padding(test_case *self, step *call) {
  od_tensor *tensor = widest_input(self, call);
  if (!tensor) return;
  const int64_t width = tensor->dims[tensor->rank - 1], rows = tensor->count / width;
  const int64_t row = od_case_int(&self->visible, 0, rows - 1);
  for (int64_t i = 0; i < width; i++) {
    set_real_at(tensor, (row + 1) % rows * width + i, 3);
    set_real_at(tensor, row * width + i, 0);
  }
}

static void mask_rows(od_tensor *tensor, double hidden) {
  const int64_t width = tensor->rank ? tensor->dims[tensor->rank - 1] : 1;
  for (int64_t i = 0; i < tensor->count; i++) {
    const int64_t place = i / width % 2 ? width - 1 - i % width : i % width;
    if (place < width * 7 / 8) element_set(tensor, i, hidden);
  }
}

static void vary_masking(test_case *self, step *call) {
  bool has_mask = false;
  for (step_input *each = call->inputs; each < call->inputs + call->input_count; each++) {
    if (!each->tensor || each->tensor->dtype != OD_BOOL) continue;
    mask_rows(replace_input(self, each), 0);
    has_mask = true;
  }
  od_tensor *scores = has_mask ? NULL : widest_input(self, call);
  if (scores) mask_rows(scores, -INFINITY);
}

// A standard generator knows its own indices.
static void vary_indices(test_case *self, step *call, bool is_standard) {
  int64_t longest = 1, count = 0;
  for (const step_input *each = call->inputs; each < call->inputs + call->input_count; each++) {
    for (int64_t axis = 0; each->tensor && axis < each->tensor->rank; axis++) {
      if (each->tensor->dims[axis] > longest) longest = each->tensor->dims[axis];
    }
  }
  for (step_input *each = call->inputs; each < call->inputs + call->input_count; each++) {
    if (!each->tensor || (each->tensor->dtype != OD_INT32 && each->tensor->dtype != OD_INT64))
      continue;
    od_tensor *indices = replace_input(self, each);
    od_case_fill(&self->visible, indices, 0, (double)longest - 1);
    if (indices->count) element_set(indices, 0, (double)longest - 1);
    count++;
  }
  self->is_discarded |= !count || is_standard;
}

void vary_case(test_case *self, variation kind, int64_t index) {
  step *call = case_current_step(self);
  const bool is_standard = standard_generator(self->visible.op);
  // A standard generator that gives a tolerance has chosen the magnitudes that it holds for.
  if (!case_is_pure(self) || call->expected_error || self->origin == ORIGIN_EXAMPLE ||
      (kind == VARY_MAGNITUDE && is_standard && self->tolerance.is_given)) {
    self->is_discarded = true;
    return;
  }
  self->origin = ORIGIN_SEARCH;
  memset(call->expected, 0, sizeof call->expected);
  if (!is_standard) self->tolerance = (tolerance){0};
  if (kind == VARY_MAGNITUDE) vary_magnitude(self, call, magnitudes[index % MAGNITUDE_COUNT]);
  if (kind == VARY_ATTRIBUTE) vary_attribute(self, call, index, is_standard);
  if (kind == VARY_PRESENCE) leave_out(self, call, index);
  if (kind > VARY_PRESENCE && !call->input_count) self->is_discarded = true;
  // A row of threes overflows a product, in an order that is not defined.
  self->is_discarded |= kind == VARY_PADDING && strcmp(self->visible.op, "Prod") == 0;
  // A window of minus infinity gives the dtype's own lowest value.
  self->keeps_dtypes |= kind == VARY_MASKING && strcmp(self->visible.op, "MaxPool") == 0;
  if (self->is_discarded) return;
  if (kind == VARY_PADDING) vary_padding(self, call);
  if (kind == VARY_MASKING) vary_masking(self, call);
  if (kind == VARY_INDICES) vary_indices(self, call, is_standard);
  self->is_rescaled |= kind == VARY_PADDING || kind == VARY_MASKING;
}

// A value outside the range is folded into it, so that the values stay varied.
static double confined(double value, double low, double high) {
  if (value >= low && value <= high) return value;
  if (!isfinite(value)) value = 1;
  const double excess = fabs(value - (value < low ? low : high));
  if (high - low > FLT_MAX)
    return value < low ? low + excess : (value > high ? high - excess : value);
  return low + (high - low) * fmod(excess * 0.618, 1);
}

static void confine_input(test_case *self, step_input *input, double low, double high) {
  od_tensor *tensor = replace_input(self, input);
  for (int64_t i = 0; i < tensor->count; i++) {
    const double value = real_at(tensor, i);
    if (!(value >= low && value <= high)) element_set(tensor, i, confined(value, low, high));
    // Rounding to the dtype may take it out again.
    for (int side = 0; side < 2 && !(real_at(tensor, i) >= low && real_at(tensor, i) <= high);
         side++)
      element_set(tensor, i, confined(side ? (low + high) / 2 : 1, low, high));
    self->is_discarded |= !(real_at(tensor, i) >= low && real_at(tensor, i) <= high);
  }
}

static void confine_attr(test_case *self, const od_attr *attr, double low, double high) {
  if (attr->kind == OD_ATTR_FLOAT) {
    od_case_attr(&self->visible, od_attr_float(attr->name, confined(attr->value.real, low, high)));
  } else {
    const double value = confined((double)attr->value.integer, ceil(low), floor(high));
    od_case_attr(&self->visible, od_attr_int(attr->name, llround(value)));
  }
}

void confine_case(test_case *self) {
  const domain *stated = &self->rig->domain;
  step *call = case_current_step(self);
  double low, high;
  for (int64_t i = 0; i < call->schema->attr_count; i++) {
    const od_attr *attr = step_attr(call, call->schema->attrs[i]->name);
    if (attr && domain_range(stated, attr->name, &low, &high)) confine_attr(self, attr, low, high);
  }
  for (int i = 0; i < call->input_count && !self->is_discarded; i++) {
    od_dtype dtype;
    const od_arg_schema *argument = step_argument(call, false, i, &dtype);
    const od_tensor *tensor = call->inputs[i].tensor;
    if (!argument || !tensor) continue;
    for (int64_t axis = 0; stated->largest_size && axis < tensor->rank; axis++)
      self->is_discarded |= tensor->dims[axis] > stated->largest_size;
    const bool has_range = domain_range(stated, argument->name, &low, &high);
    if (!has_range) low = -(high = INFINITY);
    if (stated->is_finite) low = fmax(low, -DBL_MAX), high = fmin(high, DBL_MAX);
    if (is_floating(&call->inputs[i]) ? has_range || stated->is_finite
                                      : has_range && dtype_is_integer(tensor->dtype)) {
      confine_input(self, &call->inputs[i], low, high);
    }
  }
}
