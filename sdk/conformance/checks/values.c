#include "sdk/conformance/checks/values.h"

#include "sdk/conformance/generators/generators.h"

// A round explains an honest error about half of the time. So when many stay unexplained for a few
// rounds, more will not help.
enum { MOST_ROUNDS = 24, ROUNDS_OF_PATIENCE = 4, MANY_ERRORS = 24 };

void referee_begin(const test_case *c, referee *out) {
  out->reference = (reference){.c = c};
  if (!c->steps[0]->expected_error) reference_run(c, &out->reference);
  out->measured = (sensitivity){.reference = &out->reference};
}

void referee_free(referee *self) {
  sensitivity_free(&self->measured);
  reference_free(&self->reference);
}

static comparison compare_once(const referee *self, const outcome *got) {
  comparison result = {0};
  for (int i = 0; i < MAX_TENSORS; i++) {
    const od_tensor *ours = got->outputs[0][i], *want = self->reference.result.outputs[0][i];
    const bool is_wider = ours && want && want->dtype == OD_FLOAT64 && ours->dtype != OD_FLOAT64;
    compare_measured(self->reference.c, ours, want, is_wider ? WITHIN_TOLERANCE : BOTH_ROUNDED,
                     &self->measured.results[i], 0, i, &result);
  }
  return result;
}

comparison referee_compare(referee *self, const outcome *got) {
  comparison result = compare_once(self, got), best = result;
  const test_case *c = self->reference.c;
  int best_round = self->measured.rounds + (c->tolerance.terms == 0 ? ROUNDS_OF_PATIENCE : 0);
  while (result.is_beyond_tolerance && !c->tolerance.is_given &&
         self->measured.rounds < MOST_ROUNDS) {
    if (result.wrong_count > MANY_ERRORS &&
        self->measured.rounds >= best_round + ROUNDS_OF_PATIENCE)
      break;
    sensitivity_probe(&self->measured);
    result = compare_once(self, got);
    if (result.output == best.output && 4 * result.wrong_count > 3 * best.wrong_count) continue;
    best = result;
    if (self->measured.rounds > best_round) best_round = self->measured.rounds;
  }
  return result;
}

static const char *advice_for(const test_case *c) {
  if (c->origin != ORIGIN_SEARCH || standard_generator(c->rig->op)) return "";
  return ". If the op is not meant for this case, or is an approximation, state its domain in the "
         "plugin's .cases.json";
}

// NumPy and PyTorch count a negative index from the end, where a kernel may well refuse it.
static bool has_negative_integer(const step *call) {
  for (const step_input *each = call->inputs; each < call->inputs + call->input_count; each++) {
    const od_tensor *input = each->tensor;
    if (!input || (input->dtype != OD_INT32 && input->dtype != OD_INT64)) continue;
    for (int64_t i = 0; i < input->count; i++) {
      if (od_tensor_int(input, i) < 0) return true;
    }
  }
  return false;
}

static bool is_refusal(const od_error *error) {
  const od_code code = od_status_code(error);
  return code == OD_INVALID_ARGUMENT || code == OD_OUT_OF_RANGE || code == OD_FAILED_PRECONDITION;
}

void require_refused_alike(const outcome *got, const outcome *reference_result) {
  job_mark(CHECK_REFUSALS);
  if (got->error || !is_refusal(reference_result->error)) return;
  job_fail(CHECK_REFUSALS, "it accepted what the reference refuses: %s",
           reference_result->error->message);
}

static void judge_error(const test_case *c, const outcome *got, reference *right) {
  if (!got->error) return;
  if (right->kind == REFERENCE_PYTHON && c->origin == ORIGIN_SEARCH &&
      has_negative_integer(c->steps[0])) {
    reference_free(right);
  }
  const bool may_refuse = right->kind ? right->result.error != OD_OK : c->origin == ORIGIN_SEARCH;
  if (may_refuse && is_refusal(got->error)) return;
  const od_code expected = c->steps[got->step_count]->expected_error;
  if (expected || may_refuse) {
    job_fail(CHECK_REFUSALS, "it failed with %s rather than %s: %s", od_code_name(got->error->code),
             od_code_name(expected ? expected : OD_INVALID_ARGUMENT), got->error->message);
  }
  job_fail(CHECK_VALUES, "a valid case failed with %s: %s%s", od_code_name(got->error->code),
           got->error->message, advice_for(c));
}

static bool compare_with_expected(const test_case *c, const outcome *got, comparison *result) {
  bool has_expectation = false;
  for (int number = 0; number < got->step_count; number++) {
    for (int i = 0; i < MAX_TENSORS; i++) {
      const od_tensor *want = c->steps[number]->expected[i];
      compare_tensors(c, got->outputs[number][i], want, WITHIN_TOLERANCE, number, i, result);
      has_expectation |= want != NULL;
    }
  }
  // An op without outputs has nothing to get wrong, but for its errors.
  return has_expectation || (!c->rig->schema->output_count && c->steps[0]->expected_error);
}

// No tolerance applies to an element that is meant to be left as it is.
static void check_mutable_inputs(const reference *right, const outcome *got) {
  const step *call = right->c->steps[0];
  od_dtype dtype;
  int result = 0;
  while (step_argument(call, true, result, &dtype)) result++;
  for (int i = 0; i < call->input_count && result < MAX_TENSORS; i++) {
    if (!step_input_has(call, i, OD_ARG_MUTABLE)) continue;
    const od_tensor *before = call->inputs[i].tensor, *ours = got->outputs[0][result];
    const od_tensor *theirs = right->result.outputs[0][result++],
                    *wide = right->call.inputs[i].tensor;
    if (!before || !ours || !theirs || !dtype_is_plain(before->dtype) ||
        theirs->count != before->count || theirs->dtype != wide->dtype) {
      continue;
    }
    job_mark(CHECK_MUTABLE);
    // Arithmetic can give an element its old value by chance, but hardly its neighbours too.
    for (int64_t at = 0; at < before->count && right->c->fine_fills && !right->c->is_rescaled;
         at++) {
      if (element_equals(ours, before, at) || !element_equals(theirs, wide, at)) continue;
      bool is_left_alone = before->count >= 8 && real_at(ours, at) != real_at(before, at) &&
                           !isnan(real_at(before, at));
      const int64_t first = at < 8 ? 0 : at - 7;
      for (int64_t near = first; is_left_alone && near < first + 8; near++)
        is_left_alone = element_equals(theirs, wide, near);
      if (!is_left_alone) continue;
      job_fail(CHECK_MUTABLE,
               "it changed element %lld of %s from %s to %s, where the reference changes nothing",
               (long long)at, step_argument(call, false, i, &dtype)->name,
               element_format(before, at).text, element_format(ours, at).text);
    }
  }
}

case_result check_values(referee *self, const outcome *got, dtype_result *tally) {
  const test_case *c = self->reference.c;
  job_enter(CHECK_CRASH, "");
  if (self->reference.kind) require_refused_alike(got, &self->reference.result);
  judge_error(c, got, &self->reference);
  reference_kind kind = referee_has_values(self) ? self->reference.kind : REFERENCE_NONE;
  comparison result = {0};
  if (kind) result = referee_compare(self, got);
  if (kind && !result.differs) check_mutable_inputs(&self->reference, got);
  const double error_ulps = result.error_ulps;
  result.is_telling &= kind > REFERENCE_ITSELF;
  if (compare_with_expected(c, got, &result) && kind < REFERENCE_EXPECTED)
    kind = REFERENCE_EXPECTED;
  if (kind > REFERENCE_ITSELF) job_mark(CHECK_VALUES);
  if (result.differs) job_fail(CHECK_VALUES, "%s%s", result.text, advice_for(c));
  if (kind > tally->reference) tally->reference = kind;
  if (error_ulps > tally->error_ulps) tally->error_ulps = error_ulps;
  return (case_result){.is_compared = kind > REFERENCE_ITSELF, .is_telling = result.is_telling};
}
