// A case runs first in the plainest way, and is compared with the reference. Each later run changes
// one thing, and is compared with the first, so that a difference has one explanation.
#include "sdk/conformance/checks/one_case.h"

#include "sdk/conformance/cases/elements.h"
#include "sdk/conformance/checks/compare.h"
#include "sdk/conformance/checks/concurrency.h"
#include "sdk/conformance/checks/fusion.h"
#include "sdk/conformance/checks/leaks.h"
#include "sdk/conformance/checks/reference.h"

// As floats, the first is small and the second is NaN.
enum { FIRST_POISON = 0xa5, SECOND_POISON = 0xff, MOST_FAILED_ALLOCATIONS = 200 };

static const run_mode plain = {.proxy.poison = FIRST_POISON};

typedef struct repetition {
  const test_case *c;
  run_mode mode;
} repetition;

static void repeat(void *untyped) {
  const repetition *self = untyped;
  outcome ignored;
  run_case(self->c, self->mode, &ignored);
  outcome_free(&ignored);
}

static void run_without_leaks(const test_case *c, run_mode mode, outcome *out) {
  const holdings before = holdings_now(c->rig->stream);
  run_case(c, mode, out);
  require_no_leak(before, c->rig->stream, repeat, &(repetition){c, mode});
}

static void require_same(const test_case *c, const outcome *got, const outcome *first) {
  if (got->is_declined || (!got->error && !case_is_deterministic(c))) return;
  const comparison result = compare_outcomes(c, got, first, BOTH_ROUNDED);
  if (result.differs) job_fail(current_job->check, "%s", result.text);
}

static void check_variation(const test_case *c, check_id check, const char *activity, run_mode mode,
                            const outcome *first) {
  job_enter(check, activity);
  outcome got;
  run_case(c, mode, &got);
  require_same(c, &got, first);
  outcome_free(&got);
}

static void require_written(const outcome *first, const outcome *second) {
  for (int number = 0; number < first->step_count && number < second->step_count; number++) {
    for (int i = 0; i < MAX_TENSORS; i++) {
      const od_tensor *a = first->outputs[number][i], *b = second->outputs[number][i];
      if (!a || !b || a->count != b->count || a->dtype == OD_STRING) continue;
      const uint64_t size = od_dtype_bytes(a->dtype, 1);
      for (int64_t element = 0; element < a->count; element += 1 + od_dtype_is_packed(a->dtype)) {
        const uint64_t at = od_dtype_bytes(a->dtype, element);
        if (((const uint8_t *)a->data)[at] == FIRST_POISON &&
            first_byte_unlike((const char *)a->data + at, size, FIRST_POISON) == size &&
            first_byte_unlike((const char *)b->data + at, size, SECOND_POISON) == size) {
          job_fail(CHECK_UNWRITTEN, "it left element %d of output %d unwritten", (int)element, i);
        }
      }
    }
  }
}

// A second run differs in what all fresh memory holds. If its results differ, more runs tell
// whether that is why.
static void check_repetition(const test_case *c, const outcome *first) {
  job_enter(CHECK_REPEATABILITY, "");
  job_mark(CHECK_UNWRITTEN);
  outcome second;
  run_without_leaks(c, (run_mode){.proxy.poison = SECOND_POISON}, &second);
  require_written(first, &second);
  const comparison result = compare_outcomes(c, &second, first, SAME_BITS);
  outcome_free(&second);
  if (!result.differs || !case_is_deterministic(c)) return;
  for (int tries = 0; tries < 3; tries++) {
    run_case(c, plain, &second);
    const comparison again = compare_outcomes(c, &second, first, SAME_BITS);
    outcome_free(&second);
    if (again.differs) job_fail(CHECK_REPEATABILITY, "in a later call, %s", again.text);
  }
  job_fail(CHECK_UNWRITTEN,
           "its result depends on memory that it has not written, such as what an output, scratch "
           "or the bytes around an input held: %s",
           result.text);
}

static bool is_refusal(const od_error *error) {
  const od_code code = od_status_code(error);
  return code == OD_INVALID_ARGUMENT || code == OD_OUT_OF_RANGE || code == OD_FAILED_PRECONDITION;
}

static void require_refused_alike(const outcome *got, const outcome *reference) {
  job_mark(CHECK_REFUSALS);
  if (got->error || !is_refusal(reference->error)) return;
  job_fail(CHECK_REFUSALS, "it accepted what the reference refuses: %s", reference->error->message);
}

static void judge_error(const test_case *c, const outcome *got, const outcome *reference,
                        reference_kind kind) {
  if (!got->error) return;
  const bool may_refuse = kind ? reference->error != OD_OK : c->origin == ORIGIN_SEARCH;
  if (may_refuse && is_refusal(got->error)) return;
  const od_code expected = c->steps[got->step_count]->expected_error;
  if (expected || may_refuse) {
    job_fail(CHECK_REFUSALS, "it failed with %s rather than %s: %s", od_code_name(got->error->code),
             od_code_name(expected ? expected : OD_INVALID_ARGUMENT), got->error->message);
  }
  job_fail(CHECK_VALUES, "a valid case failed with %s: %s", od_code_name(got->error->code),
           got->error->message);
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

// Says whether there was anything to compare the values with.
static bool check_values(const case_maker *maker, const test_case *c, const outcome *got,
                         dtype_result *tally) {
  job_enter(CHECK_CASES, "in the reference");
  outcome reference = {0};
  reference_kind kind = c->steps[0]->expected_error ? REFERENCE_NONE : run_reference(c, &reference);
  job_enter(CHECK_CRASH, "");
  if (kind) require_refused_alike(got, &reference);
  judge_error(c, got, &reference, kind);
  // Only the author's generator knows where the op is well conditioned, and how well.
  if (reference.error || (c->origin == ORIGIN_SEARCH && maker->author)) kind = REFERENCE_NONE;
  comparison result = {0};
  if (kind) {
    result = compare_outcomes(c, got, &reference,
                              kind == REFERENCE_WIDER ? WITHIN_TOLERANCE : BOTH_ROUNDED);
  }
  const double error_ulps = result.error_ulps;
  if (compare_with_expected(c, got, &result) && kind < REFERENCE_EXPECTED)
    kind = REFERENCE_EXPECTED;
  outcome_free(&reference);
  if (kind > REFERENCE_ITSELF) job_mark(CHECK_VALUES);
  if (result.differs) job_fail(CHECK_VALUES, "%s", result.text);
  if (kind > tally->reference) tally->reference = kind;
  if (error_ulps > tally->error_ulps) tally->error_ulps = error_ulps;
  return kind > REFERENCE_ITSELF;
}

static void check_in_place(const test_case *c, const outcome *first) {
  for (int i = 0; i < c->steps[0]->input_count; i++) {
    if (!may_overwrite(c, i, first->outputs[0][0])) continue;
    run_mode mode = plain;
    mode.overwritten_input = i + 1;
    check_variation(c, CHECK_ALIASING, "with an input's memory for its output", mode, first);
  }
  if (c->steps[0]->input_count < 2 || !may_overwrite(c, 0, first->outputs[0][0])) return;
  run_mode mode = plain;
  mode.repeats_input = true;
  job_enter(CHECK_ALIASING, "with one tensor for several inputs");
  outcome apart;
  run_case(c, mode, &apart);
  mode.overwritten_input = 1;
  check_variation(c, CHECK_ALIASING, "with one tensor for its inputs and its output", mode, &apart);
  outcome_free(&apart);
}

static void check_layouts(const test_case *c, const outcome *first) {
  run_mode mode = plain;
  mode.proxy.ends_at_guard = true;
  mode.protects_inputs = c->is_thorough;
  check_variation(c, CHECK_ALIGNMENT,
                  "with tensors that end at a guard page, and so are misaligned", mode, first);
  if (c->rig->entry->flags &
      (c->rig->stream ? OD_KERNEL_STRIDED_DEVICE_INPUTS : OD_KERNEL_STRIDED_INPUTS)) {
    mode = plain;
    mode.is_strided = true;
    check_variation(c, CHECK_STRIDES, "with strided inputs", mode, first);
  }
  if (proxy_seen.asked_for_input) {
    mode = plain;
    mode.gives_inputs_away = true;
    check_variation(c, CHECK_ALIASING, "with inputs that it could take over", mode, first);
  }
  if (c->step_count == 1) check_in_place(c, first);
}

static void check_hosts(const case_maker *maker, const test_case *c, const outcome *first) {
  run_mode mode = plain;
  mode.proxy.loops = LOOP_SCATTERED;
  if (proxy_seen.divisible_loop || c->is_thorough) {
    check_variation(c, CHECK_PARALLEL, "with its loops divided among three workers", mode, first);
  }
  mode.proxy.loops = LOOP_REAL;
  if (proxy_seen.divisible_loop)
    check_variation(c, CHECK_PARALLEL, "on three threads", mode, first);
  if (!c->rig->entry->create && !c->is_thorough) return;
  mode = plain;
  mode.known = KNOWS_VALUE;
  check_variation(c, CHECK_CONSTANTS, "with constant inputs", mode, first);
  test_case tiny = {0};
  mode.known = KNOWS_DTYPE;
  if (case_is_pure(c)) {
    case_make_relative(maker, c, true, 1, &tiny);
    mode.earlier_call = tiny.is_discarded ? c : &tiny;
  }
  check_variation(c, CHECK_REUSE, "when made for any shapes, and called before", mode, first);
  case_free(&tiny);
}

static void check_allocations(const test_case *c, const outcome *first) {
  run_mode mode = plain;
  job_blame(CHECK_ALLOCATIONS);
  for (bool has_failed = true;
       has_failed && ++mode.failing_allocation <= MOST_FAILED_ALLOCATIONS;) {
    char activity[64];
    snprintf(activity, sizeof activity, "when allocation %d failed", (int)mode.failing_allocation);
    job_enter(CHECK_ALLOCATIONS, activity);
    outcome got;
    run_without_leaks(c, mode, &got);
    has_failed = got.has_failed_allocation;
    if (od_status_code(got.error) != OD_RESOURCE_EXHAUSTED) require_same(c, &got, first);
    outcome_free(&got);
  }
  job_blame(CHECK_COUNT);
}

static void check_thoroughly(const case_maker *maker, const test_case *c, const outcome *first) {
  run_mode mode = plain;
  mode.proxy.has_larger_structs = true;
  check_variation(c, CHECK_STRUCTS, "with the larger structs of a later host", mode, first);
  check_allocations(c, first);
  if (c->rig->entry->flags & OD_KERNEL_CONCURRENT && !c->rig->stream) {
    check_concurrency(maker, c);
  }
}

static void count_case(const test_case *c, const outcome *first, dtype_result *tally) {
  int64_t elements = 0;
  for (int i = 0; i < MAX_TENSORS; i++) {
    const od_tensor *input = c->steps[0]->inputs[i].tensor, *output = first->outputs[0][i];
    if (input && input->count > elements) elements = input->count;
    if (output && output->count > elements) elements = output->count;
  }
  if (!tally->cases++ || elements > tally->timed_elements) {
    tally->timed_elements = elements;
    tally->timed_ns = first->nanoseconds;
  }
}

// The shape function has accepted it, so the kernel must refuse it or stay within its buffers.
static void check_mutation(const test_case *c) {
  outcome got, reference;
  job_enter(CHECK_REFUSALS, "with an input or attribute changed to be invalid");
  job_blame(CHECK_REFUSALS);
  repeat(&(repetition){c, {.proxy.ends_at_guard = true}});
  const holdings before = holdings_now(c->rig->stream);
  run_case(c, plain, &got);
  job_blame(CHECK_COUNT);
  require_no_leak(before, c->rig->stream, repeat, &(repetition){c, plain});
  job_enter(CHECK_CASES, "in the reference");
  const bool has_reference = !got.error && run_reference(c, &reference);
  job_enter(CHECK_REFUSALS, "");
  if (has_reference) {
    require_refused_alike(&got, &reference);
    outcome_free(&reference);
  }
  outcome_free(&got);
}

void check_case(const case_maker *maker, const test_case *c, dtype_result *tally) {
  if (c->origin == ORIGIN_MUTATION) {
    check_mutation(c);
    return;
  }
  job_enter(CHECK_CRASH, "");
  job_mark(CHECK_BOUNDS);
  job_mark(CHECK_INPUTS);
  proxy_seen.computed = proxy_seen.asked_for_input = proxy_seen.divisible_loop = false;
  run_mode mode = plain;
  mode.checks_shapes = true;
  outcome first;
  run_case(c, mode, &first);
  if (first.is_declined) {
    if (tally->verdict < VERDICT_DECLINED) tally->verdict = VERDICT_DECLINED;
    outcome_free(&first);
    return;
  }
  const bool has_computed = proxy_seen.computed && !first.error;
  check_repetition(c, &first);
  const bool is_compared = check_values(maker, c, &first, tally);
  if (has_computed && !c->steps[0]->expected_error) {
    check_layouts(c, &first);
    check_hosts(maker, c, &first);
    if (c->is_thorough) check_thoroughly(maker, c, &first);
    if (c->origin != ORIGIN_SEARCH || !maker->author) check_fusion(c, first.outputs[0][0]);
    count_case(c, &first, tally);
    tally->compared_cases += is_compared;
  }
  outcome_free(&first);
}
