#include "sdk/conformance/checks/compare.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "sdk/conformance/cases/elements.h"

// How far a float may be from the value `want`: relative × |want| + absolute.
typedef struct allowance {
  od_dtype dtype;
  double epsilon, highest, tiny;  // Of the dtype. Below `tiny`, a device may give zero.
  double scale, relative, absolute;
} allowance;

static allowance limits_of(od_dtype dtype) {
  const float_limits limits = float_limits_of(dtype);
  return (allowance){dtype, limits.epsilon, limits.highest, limits.tiny, 0, 0, 0};
}

// With nothing known of the op, any output may be a plain sum over its largest input.
static tolerance derived_tolerance(const test_case *c, const od_tensor *want, double epsilon) {
  double terms = 1, largest = 0;
  for (int number = 0; number < c->step_count; number++) {
    const step *call = c->steps[number];
    for (const step_input *each = call->inputs; each < call->inputs + call->input_count; each++) {
      if (each->tensor) terms = fmax(terms, (double)each->tensor->count);
    }
  }
  for (int64_t i = 0; i < want->count; i++) {
    const double magnitude = fabs(od_tensor_real(want, i));
    if (isfinite(magnitude)) largest = fmax(largest, magnitude);
  }
  const double scale = fmax(largest, fmax(1, sqrt(terms / (double)want->count)));
  return (tolerance){.ulps = 64 + 2 * sqrt(terms), .scale = scale, .absolute = epsilon * scale};
}

tolerance tolerance_of(const test_case *c, const od_tensor *want) {
  return c->tolerance.is_given ? c->tolerance
                               : derived_tolerance(c, want, limits_of(want->dtype).epsilon);
}

// As a rule, the 16-bit floats are taken to be computed in float32, and then rounded.
static allowance allowance_for(const test_case *c, od_dtype dtype, const od_tensor *want,
                               strictness strict) {
  allowance self = limits_of(dtype);
  if (strict == SAME_BITS) return self;
  const tolerance given =
      c->tolerance.is_given ? c->tolerance : derived_tolerance(c, want, self.epsilon);
  self.scale = given.scale;
  if (given.ulps <= 0) return self;
  const double error =
      given.ulps * (c->keeps_dtypes ? self.epsilon : fmin(self.epsilon, FLT_EPSILON));
  const double factor = strict == BOTH_ROUNDED ? 2 : 1;
  self.relative = factor * (error + self.epsilon + given.relative);
  self.absolute = factor * (error * given.scale + self.tiny + given.absolute);
  return self;
}

static bool is_close(const allowance *self, double got, double want, comparison *result) {
  if (got == want || (isnan(got) && isnan(want))) return true;
  // A narrow dtype may lack infinities or NaN, and then has something else in their place.
  const double rounded = od_round_to_dtype(want, self->dtype);
  if (isnan(got)) return isnan(rounded);
  if (!isfinite(want)) return got == rounded;
  const double allowed = self->relative * fabs(want) + self->absolute;
  const bool is_rounded = got == rounded;
  if (isinf(got)) return is_rounded || copysign(1, got) * want + allowed > self->highest;
  const double error = fabs(got - want);
  if (!is_rounded && error > allowed && !(got == 0 && fabs(want) < self->tiny)) return false;
  const double unit = self->epsilon * (fabs(want) + self->scale) + self->tiny;
  if (error > result->error_ulps * unit) result->error_ulps = error / unit;
  return true;
}

static int64_t first_different_real(const test_case *c, const od_tensor *got, const od_tensor *want,
                                    strictness strict, comparison *result) {
  const od_tensor ours = as_reals(got), theirs = as_reals(want);
  const allowance allowed = allowance_for(c, ours.dtype, &theirs, strict);
  for (int64_t i = 0; i < ours.count; i++) {
    if (!is_close(&allowed, od_tensor_real(&ours, i), od_tensor_real(&theirs, i), result)) {
      return i / (ours.count / got->count);
    }
  }
  return -1;
}

static bool same_element(const od_tensor *got, const od_tensor *want, int64_t index) {
  if (got->dtype == OD_BOOL) {
    // An unusual true may be passed on or made a one, but a kernel must not invent it.
    const uint8_t ours = ((const uint8_t *)got->data)[index];
    const uint8_t theirs = ((const uint8_t *)want->data)[index];
    return ours == theirs || (ours && theirs > 1);
  }
  if (got->dtype != OD_STRING) return element_equals(got, want, index);
  const od_string a = ((const od_string *)got->data)[index];
  const od_string b = ((const od_string *)want->data)[index];
  return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

static int64_t first_difference(const test_case *c, const od_tensor *got, const od_tensor *want,
                                strictness strict, comparison *result) {
  if (got->dtype == want->dtype && memcmp(got->data, want->data, od_tensor_bytes(got)) == 0) {
    return -1;
  }
  if (od_dtype_is_floating(as_reals(got).dtype)) {
    return first_different_real(c, got, want, strict, result);
  }
  for (int64_t i = 0; i < got->count; i++) {
    if (!same_element(got, want, i)) return i;
  }
  return -1;
}

static od_shape_text position_of(const od_tensor *tensor, int64_t index) {
  int64_t position[OD_DIMS_MAX_RANK];
  for (int64_t axis = tensor->rank - 1; axis >= 0; index /= tensor->dims[axis--]) {
    position[axis] = index % tensor->dims[axis];
  }
  return tensor->rank ? od_shape_format(od_shape_of(tensor->rank, position)) : (od_shape_text){""};
}

void compare_tensors(const test_case *c, const od_tensor *got, const od_tensor *want,
                     strictness strict, int number, int output, comparison *result) {
  if (result->differs || !want) return;
  const bool is_alike = got && od_shapes_compatible(od_tensor_shape(got), od_tensor_shape(want)) &&
                        (got->dtype == want->dtype ||
                         (od_dtype_is_floating(got->dtype) && od_dtype_is_floating(want->dtype)));
  const int64_t element = is_alike ? first_difference(c, got, want, strict, result) : -1;
  if (is_alike && element < 0) return;
  *result = (comparison){.differs = true, .step = number, .output = output, .element = element};
  od_dtype dtype;
  const od_arg_schema *argument = step_result(c->steps[number], output, &dtype);
  char name[96], where[24] = "";
  if (c->step_count > 1) snprintf(where, sizeof where, "in step %d, ", number);
  snprintf(name, sizeof name, "%s%.40s", where, argument ? argument->name : "an output");
  if (argument && argument->count_attr) snprintf(name, sizeof name, "%soutput %d", where, output);
  if (is_alike) {
    snprintf(result->text, sizeof result->text, "%s%s is %s, not %s", name,
             position_of(got, element).text, element_format(got, element).text,
             element_format(want, element).text);
  } else {
    snprintf(result->text, sizeof result->text, "%s is %s%s, not %s%s", name,
             got ? od_dtype_name(got->dtype) : "missing",
             got ? od_shape_format(od_tensor_shape(got)).text : "", od_dtype_name(want->dtype),
             od_shape_format(od_tensor_shape(want)).text);
  }
}

comparison compare_outcomes(const test_case *c, const outcome *got, const outcome *want,
                            strictness strict) {
  comparison result = {.element = -1};
  if (got->step_count != want->step_count) {
    const od_error *error = got->step_count < want->step_count ? got->error : want->error;
    result.differs = true;
    snprintf(result.text, sizeof result.text, "it %s with %s: %s",
             error == got->error ? "failed" : "no longer failed", od_code_name(error->code),
             error->message);
  }
  for (int number = 0; number < got->step_count && !result.differs; number++) {
    for (int i = 0; i < MAX_TENSORS; i++) {
      compare_tensors(c, got->outputs[number][i], want->outputs[number][i], strict, number, i,
                      &result);
    }
  }
  return result;
}
