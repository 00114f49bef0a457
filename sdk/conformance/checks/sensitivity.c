#include "sdk/conformance/checks/sensitivity.h"

#include <float.h>
#include <math.h>

#include "sdk/conformance/cases/elements.h"
#include "sdk/conformance/checks/tolerance.h"
#include "sdk/conformance/generators/generators.h"

// Nudges alone explain the errors of most sums.
enum { ROUNDS_OF_NUDGES_ALONE = 3, LEAST_ROUNDED_INTEGER = 16 };

// The mean square of a nudge's size, which is from a half to one.
static const double nudge_mean_square = 7.0 / 12;

static od_tensor *floating_input(const step *call, int index) {
  const od_tensor *tensor = call->inputs[index].tensor;
  return tensor && od_dtype_is_floating(tensor->dtype) ? (od_tensor *)tensor : NULL;
}

static void copy_inputs(step *call) {
  for (step_input *each = call->inputs; each < call->inputs + call->input_count; each++) {
    if (each->tensor) each->tensor = tensor_copy_to_host(each->tensor);
  }
}

void release_inputs(step *call) {
  for (int i = 0; i < call->input_count; i++)
    od_tensor_release((od_tensor *)call->inputs[i].tensor);
}

static double nudged(double value, double nudge, uint64_t *random) {
  const double share = (double)(int32_t)random_next(random) * 0x1p-32;
  return value * (1 + nudge * (share + copysign(0.5, share)));
}

// With `is_by_value`, equal elements stay equal, so that a largest one can move either way.
static void nudge_inputs(step *call, double nudge, bool is_by_value, uint64_t *random) {
  copy_inputs(call);
  for (int i = 0; i < call->input_count; i++) {
    od_tensor *tensor = floating_input(call, i);
    for (int64_t at = 0; tensor && at < tensor->count; at++) {
      const double value = real_at(tensor, at), size = fabs(value);
      uint64_t own;
      memcpy(&own, &size, sizeof own);
      own ^= *random;
      set_real_at(tensor, at, nudged(value, nudge, is_by_value ? &own : random));
    }
  }
  for (int64_t i = 0; i < call->schema->attr_count; i++) {
    const od_attr_schema *schema = call->schema->attrs[i];
    od_attr *attr = (od_attr *)step_attr(call, schema->name);
    if (schema->kind != OD_ATTR_FLOAT || !attr) continue;
    if (attr == schema->default_value) {
      if (call->attr_count == MAX_ATTRS - 1) continue;
      call->attrs[call->attr_count] = od_attr_float(schema->name, attr->value.real);
      attr = &call->attrs[call->attr_count++];
    }
    attr->value.real = nudged(attr->value.real, nudge, random);
  }
}

void nudge_step(step *call, double nudge, uint64_t *random) {
  nudge_inputs(call, nudge, false, random);
}

static bool is_alike(const od_tensor *was, const od_tensor *now) {
  return was && now && was->count == now->count && was->dtype != OD_STRING;
}

// Calls `note` for each result that the reference gives in the same shape as before. It releases
// the step's inputs.
static void probe(sensitivity *self, step *call, double amount,
                  void (*note)(result_sensitivity *measured, const od_tensor *was,
                               const od_tensor *now, double amount)) {
  outcome changed;
  reference_run_again(self->reference, call, &changed);
  for (int i = 0; i < MAX_TENSORS; i++) {
    const od_tensor *was = self->reference->result.outputs[0][i], *now = changed.outputs[0][i];
    if (!is_alike(was, now)) continue;
    const od_tensor old_reals = as_reals(was), new_reals = as_reals(now);
    note(&self->results[i], &old_reals, &new_reals, amount);
  }
  outcome_free(&changed);
  release_inputs(call);
}

static void note_changes(result_sensitivity *measured, const od_tensor *was, const od_tensor *now,
                         double nudge) {
  if (!measured->scale) measured->scale = must_allocate((size_t)was->count, sizeof(double));
  for (int64_t i = 0; i < was->count; i++) {
    const double before = real_at(was, i), after = real_at(now, i);
    if (before == after || (isnan(before) && isnan(after))) continue;
    const double scale = isfinite(before - after) ? fabs(after - before) / nudge : INFINITY;
    if (scale > measured->scale[i]) measured->scale[i] = scale;
    if (isfinite(scale)) measured->scale_squares += scale * scale / nudge_mean_square;
  }
}

// Nudges come in opposite pairs, one of which leads towards any jump that is near.
static void probe_nudged(sensitivity *self, double nudge) {
  step call = self->reference->call;
  for (int i = 0; i < call.input_count; i++) {
    const od_tensor *tensor = floating_input(&call, i);
    if (tensor) nudge = fmax(nudge, float_limits_of(tensor->dtype).epsilon);
  }
  const bool is_paired = self->rounds > ROUNDS_OF_NUDGES_ALONE;
  uint64_t random = (uint64_t)(is_paired ? self->rounds / 2 * 2 : self->rounds) << 40;
  nudge_inputs(&call, is_paired && self->rounds % 2 ? -nudge : nudge,
               is_paired && self->rounds / 2 % 2, &random);
  const double earlier = self->nudges++;
  for (int i = 0; i < MAX_TENSORS; i++) self->results[i].scale_squares *= earlier;
  probe(self, &call, nudge, note_changes);
  for (int i = 0; i < MAX_TENSORS; i++) self->results[i].scale_squares /= earlier + 1;
}

// A 16-bit kernel may round on the way, which is a coarser nudge.
static void probe_rounded(sensitivity *self) {
  const step *call = self->reference->c->steps[0];
  for (int i = 0; i < call->input_count; i++) {
    const od_tensor *given = floating_input(call, i);
    if (!given || od_dtype_bits(given->dtype) != 16) continue;
    probe_nudged(self, 2 * float_limits_of(given->dtype).epsilon);
    return;
  }
}

static void note_magnitudes(result_sensitivity *measured, const od_tensor *was,
                            const od_tensor *now, double ceiling) {
  if (!measured->cancelled) measured->cancelled = must_allocate((size_t)was->count, sizeof(double));
  for (int64_t i = 0; i < was->count; i++) {
    const double magnitude = fabs(real_at(now, i));
    if (magnitude <= ceiling && magnitude > measured->cancelled[i])
      measured->cancelled[i] = magnitude;
  }
}

// An input without a negative element may not be allowed one, so it gets them every other round.
static void change_signs(sensitivity *self, od_tensor *tensor, bool negates_all) {
  bool has_signs = self->rounds % 2;
  for (int64_t at = 0; !has_signs && at < tensor->count; at++) has_signs = real_at(tensor, at) < 0;
  for (int64_t at = 0; has_signs && at < tensor->count; at++) {
    if (negates_all || random_next(&self->random) & 1)
      set_real_at(tensor, at, -real_at(tensor, at));
  }
}

// What grows faster than a square, as exp does, has cancelled nothing.
static void probe_mirrored(sensitivity *self, bool negates_all) {
  step call = self->reference->call;
  copy_inputs(&call);
  double largest = 1;
  for (int i = 0; i < call.input_count; i++) {
    od_tensor *tensor = floating_input(&call, i);
    if (!tensor) continue;
    largest = fmax(largest, largest_magnitude(tensor));
    change_signs(self, tensor, negates_all);
  }
  probe(self, &call, 4 * largest * largest, note_magnitudes);
}

static void divide(od_tensor *tensor, double divisor) {
  for (int64_t at = 0; at < tensor->count; at++)
    set_real_at(tensor, at, real_at(tensor, at) / divisor);
}

// A gradient that is saturated has terms that cancel whatever the signs. With one input smaller,
// they do not.
static void probe_shrunk(sensitivity *self) {
  step call = self->reference->call;
  int floating[MAX_TENSORS], count = 0;
  double largest = 1;
  copy_inputs(&call);
  for (int i = 0; i < call.input_count; i++) {
    od_tensor *tensor = floating_input(&call, i);
    if (!tensor) continue;
    floating[count++] = i;
    largest = fmax(largest, largest_magnitude(tensor));
    change_signs(self, tensor, false);
  }
  if (count < 2) {
    release_inputs(&call);
    return;
  }
  const double divisor = largest * largest * (double)random_between(&self->random, 1, 4);
  // Equal elements, such as those of two keys, may still cancel, and a deep product still saturate.
  // This probe goes through the inputs faster, since many errors end the rounds early.
  step untied = call;
  nudge_step(&untied, 0.25, &(uint64_t){self->random});
  od_tensor *next =
      floating_input(&untied, floating[(self->rounds - ROUNDS_OF_NUDGES_ALONE) % count]);
  const double depth = next->rank ? (double)next->dims[next->rank - 1] : 1;
  divide(next, divisor * sqrt(fmax(1, depth / 16)));
  divide(floating_input(&call, floating[self->rounds / 2 % count]), divisor);
  // A term of attention's gradient has three factors beside the one that was shrunk.
  const double ceiling = pow(largest, count > 3 ? 3 : 2);
  probe(self, &call, ceiling, note_magnitudes);
  probe(self, &untied, ceiling, note_magnitudes);
}

static void note_steps(result_sensitivity *measured, const od_tensor *was, const od_tensor *now,
                       double largest) {
  if (!od_dtype_is_floating(was->dtype)) return;
  if (!measured->cancelled) measured->cancelled = must_allocate((size_t)was->count, sizeof(double));
  for (int64_t i = 0; i < was->count; i++) {
    const double terms = fabs(real_at(now, i) - real_at(was, i)) * largest / 2;
    if (isfinite(terms) && terms > measured->cancelled[i]) measured->cancelled[i] = terms;
  }
}

// A large integer, such as a position, may become a float and be rounded in a product. It cannot be
// nudged, so it takes a whole step, and the change is scaled.
static void probe_integers(sensitivity *self) {
  step call = self->reference->call;
  double largest = 0;
  copy_inputs(&call);
  for (int i = 0; i < call.input_count; i++) {
    od_tensor *tensor = (od_tensor *)call.inputs[i].tensor;
    if (!tensor || (tensor->dtype != OD_INT32 && tensor->dtype != OD_INT64)) continue;
    for (int64_t at = 0; at < tensor->count; at++) {
      const int64_t value = od_tensor_int(tensor, at);
      if (value < LEAST_ROUNDED_INTEGER || value > 1 << 16) continue;
      largest = fmax(largest, (double)value);
      od_tensor_set_int(tensor, at, value - 1 - self->rounds % 3);
    }
  }
  if (largest > 0) {
    probe(self, &call, largest, note_steps);
  } else {
    release_inputs(&call);
  }
}

static double largest_result(const outcome *result) {
  double largest = 0;
  for (int i = 0; i < MAX_TENSORS; i++) {
    const od_tensor *each = result->outputs[0][i];
    if (each && od_dtype_is_floating(each->dtype)) largest = fmax(largest, largest_magnitude(each));
  }
  return largest;
}

// The step down, as a share of the step up. Around a sum that is exact, the rounding errors of
// equal steps would cancel.
static const double step_down = 0.618;

static void note_roundings(result_sensitivity *measured, const od_tensor *middle,
                           const od_tensor *above, const od_tensor *below, double epsilon,
                           double ceiling) {
  if (!measured->cancelled)
    measured->cancelled = must_allocate((size_t)middle->count, sizeof(double));
  for (int64_t i = 0; i < middle->count; i++) {
    const double value = real_at(middle, i);
    const double terms =
        fabs((real_at(above, i) - value) + (real_at(below, i) - value) / step_down) / epsilon;
    if (terms <= ceiling && terms > measured->cancelled[i]) measured->cancelled[i] = terms;
  }
}

// A short step each way leaves, in the second difference, only the reference's rounding errors.
// Those are an epsilon of the largest terms on the way, as in the gradient of a norm.
static void probe_roundings(sensitivity *self) {
  double epsilon = 0;
  for (int i = 0; i < self->reference->call.input_count; i++) {
    const od_tensor *tensor = floating_input(&self->reference->call, i);
    if (tensor) epsilon = fmax(epsilon, float_limits_of(tensor->dtype).epsilon);
  }
  if (epsilon == 0 || epsilon > FLT_EPSILON) return;
  outcome sides[2];
  const uint64_t seed = random_next(&self->random);
  for (int side = 0; side < 2; side++) {
    step call = self->reference->call;
    nudge_step(&call, sqrt(epsilon) / 16 * (side ? -step_down : 1), &(uint64_t){seed});
    reference_run_again(self->reference, &call, &sides[side]);
    release_inputs(&call);
  }
  // A change far beyond every result is a jump, such as at a tie. One result is no guide, since a
  // saturated gradient can be tiny throughout.
  const double ceiling = 0x1p24 * largest_result(&self->reference->result);
  for (int i = 0; i < MAX_TENSORS; i++) {
    const od_tensor *was = self->reference->result.outputs[0][i];
    const od_tensor *above = sides[0].outputs[0][i], *below = sides[1].outputs[0][i];
    if (!is_alike(was, above) || !is_alike(was, below) || !od_dtype_is_floating(was->dtype))
      continue;
    note_roundings(&self->results[i], was, above, below,
                   fmax(epsilon, float_limits_of(was->dtype).epsilon), ceiling);
  }
  outcome_free(&sides[0]);
  outcome_free(&sides[1]);
}

// The input with the largest element, if that is so large that float32 keeps only a few bits of
// what is added to it. Otherwise -1.
static int huge_input(const step *call) {
  int found = -1;
  double largest = 0x1p20;
  for (int i = 0; i < call->input_count; i++) {
    const od_tensor *tensor = floating_input(call, i);
    const double magnitude = tensor ? largest_magnitude(tensor) : 0;
    if (magnitude > largest) found = i, largest = magnitude;
  }
  return found;
}

static void run_enlarged(const sensitivity *self, int input, double factor, outcome *out) {
  step call = self->reference->call;
  copy_inputs(&call);
  divide(floating_input(&call, input), 1 / factor);
  reference_run_again(self->reference, &call, out);
  release_inputs(&call);
}

// Zero where a result depends on the input, and otherwise what the reference's roundings did to it.
static double absorbed_at(const od_tensor *was, const od_tensor *doubled, const od_tensor *enlarged,
                          int64_t index, double largest) {
  const double value = real_at(was, index), change = fabs(real_at(enlarged, index) - value);
  const bool is_independent = fabs(real_at(doubled, index) - value) <= 0x1p-12 * largest;
  return is_independent && change <= 0x1p8 * largest ? change : 0;
}

// A kernel rounds in other places than the reference, so each of these results may lose the most
// that one did.
static void note_absorbed(result_sensitivity *measured, const od_tensor *was,
                          const od_tensor *doubled, const od_tensor *enlarged, double epsilon) {
  if (!measured->cancelled) measured->cancelled = must_allocate((size_t)was->count, sizeof(double));
  const double largest = largest_magnitude(was);
  double most = 0;
  for (int64_t i = 0; i < was->count; i++)
    most = fmax(most, absorbed_at(was, doubled, enlarged, i, largest));
  for (int64_t i = 0; i < was->count; i++) {
    if (absorbed_at(was, doubled, enlarged, i, largest) > 0)
      measured->cancelled[i] = fmax(measured->cancelled[i], most / epsilon);
  }
}

// A huge term that cancels exactly, such as a bias on every score of a softmax, first rounds the
// others away. No short step shows that. The reference loses as much as a kernel does once the term
// is larger by the ratio of their epsilons, and doubling it changes nothing.
static void probe_absorbing(sensitivity *self) {
  const int input = huge_input(&self->reference->call);
  if (input < 0) return;
  const double own = float_limits_of(self->reference->call.inputs[input].tensor->dtype).epsilon;
  const double factor = fmax(16, working_epsilon(self->reference->c) / own);
  outcome doubled, enlarged;
  run_enlarged(self, input, 2, &doubled);
  run_enlarged(self, input, factor, &enlarged);
  for (int i = 0; i < MAX_TENSORS; i++) {
    const od_tensor *was = self->reference->result.outputs[0][i];
    if (is_alike(was, doubled.outputs[0][i]) && is_alike(was, enlarged.outputs[0][i]) &&
        od_dtype_is_floating(was->dtype)) {
      note_absorbed(&self->results[i], was, doubled.outputs[0][i], enlarged.outputs[0][i],
                    own * factor);
    }
  }
  outcome_free(&doubled);
  outcome_free(&enlarged);
}

// If one of `input_count` elements reaches some of the results, each result takes about as large a
// share of the input.
static void note_reach(result_sensitivity *measured, const od_tensor *was, const od_tensor *now,
                       double input_count) {
  int64_t reached = 0, finite = 0;
  for (int64_t i = 0; i < was->count; i++) {
    const double before = real_at(was, i), after = real_at(now, i);
    finite += isfinite(before) || isfinite(after);
    reached += before != after && !(isnan(before) && isnan(after));
  }
  if (reached)
    measured->terms = fmax(measured->terms,
                           input_count * (double)reached / fmax((double)finite, (double)reached));
}

static void probe_one_element(sensitivity *self) {
  step call = self->reference->call;
  od_tensor *tensor = NULL;
  copy_inputs(&call);
  for (int i = 0; !tensor && i < call.input_count; i++) {
    tensor = floating_input(&call, (self->rounds - ROUNDS_OF_NUDGES_ALONE + i) % call.input_count);
  }
  if (!tensor || !tensor->count) {
    release_inputs(&call);
    return;
  }
  // A NaN reaches all that the element does, however small its weight.
  const int64_t at = random_between(&self->random, 0, tensor->count - 1);
  set_real_at(tensor, at, self->rounds % 2 ? NAN : 1.25 * largest_magnitude(tensor) + 1);
  probe(self, &call, (double)tensor->count, note_reach);
}

void sensitivity_probe(sensitivity *self) {
  const test_case *c = self->reference->c;
  probe_nudged(self, NUDGE_ULPS * working_epsilon(c));
  if (self->rounds >= ROUNDS_OF_NUDGES_ALONE && c->tolerance.terms == 0) {
    probe_mirrored(self, self->rounds == ROUNDS_OF_NUDGES_ALONE);
    probe_one_element(self);
    probe_rounded(self);
    probe_shrunk(self);
    if (!standard_generator(c->rig->op)) probe_integers(self);
    probe_roundings(self);
    if (self->rounds == ROUNDS_OF_NUDGES_ALONE) probe_absorbing(self);
  }
  self->rounds++;
}

void sensitivity_free(sensitivity *self) {
  for (int i = 0; i < MAX_TENSORS; i++) {
    free(self->results[i].scale);
    free(self->results[i].cancelled);
  }
}
