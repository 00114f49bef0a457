#include "sdk/conformance/checks/concurrency.h"

#include "sdk/conformance/cases/elements.h"
#include "sdk/conformance/checks/compare.h"
#include "sdk/conformance/checks/crowd.h"
#include "sdk/conformance/checks/reference.h"
#include "sdk/conformance/host/heap.h"

// A race needs shared memory that is written. A kernel whose state and globals are seen to change
// is therefore called for much longer, though only for the first few cases.
enum {
  LEAST_CALLS = 3,
  SUSPECT_NS = 250000000,
  MOST_SUSPECT_CASES = 4,
  MAX_RESULTS = 2 * MAX_TENSORS
};

typedef struct caller {
  test_case c;
  od_prepared *prepared;
  od_tensor *expected[MAX_RESULTS];
  bool is_valid;
  int64_t end_ns;
} caller;

// `outputs` also gets the updated inputs.
static od_status call(const caller *self, od_tensor **outputs) {
  const od_tensor *inputs[MAX_TENSORS];
  first_inputs(&self->c, inputs);
  copy_mutable_inputs(self->c.steps[0], inputs, outputs + od_prepared_output_count(self->prepared));
  return od_prepared_run(self->prepared, inputs, outputs);
}

static void call_repeatedly(void *callers, int member) {
  const caller *self = (const caller *)callers + member;
  for (int calls = 0; self->is_valid && (calls < LEAST_CALLS || now_ns() < self->end_ns); calls++) {
    od_tensor *outputs[MAX_RESULTS] = {0};
    must(call(self, outputs));
    comparison result = {0};
    for (int i = 0; i < MAX_RESULTS; i++) {
      if (outputs[i] && !dtype_is_object(outputs[i]->dtype)) {
        od_tensor *dense = tensor_copy_to_host(outputs[i]);
        compare_tensors(&self->c, dense, self->expected[i], BOTH_ROUNDED, 0, i, &result);
        od_tensor_release(dense);
      }
      od_tensor_release(outputs[i]);
    }
    if (result.differs) job_fail(CHECK_CONCURRENCY, "%s", result.text);
  }
}

static void call_alone(caller *self) {
  od_tensor *outputs[MAX_RESULTS] = {0};
  od_status status = self->c.is_discarded ? OD_OK : call(self, outputs);
  self->is_valid = !self->c.is_discarded && !status;
  od_status_free(status);
  for (int i = 0; i < MAX_RESULTS; i++) {
    if (outputs[i] && !dtype_is_object(outputs[i]->dtype))
      self->expected[i] = tensor_copy_to_host(outputs[i]);
    od_tensor_release(outputs[i]);
  }
}

static uint64_t digest_shared_memory(void) { return heap_digest() + subject_digest_globals(); }

static void check_pure_case(const case_maker *maker, const test_case *c) {
  static int suspect_cases;
  caller callers[CROWD_SIZE] = {0};
  for (int i = 0; i < CROWD_SIZE; i++) case_make_relative(maker, c, false, i, &callers[i].c);
  job_enter(CHECK_CONCURRENCY, "when several threads called it at once");
  proxy = (proxy_behaviour){.loops = LOOP_REAL};
  const od_tensor *inputs[MAX_TENSORS];
  od_tensor_spec specs[MAX_TENSORS];
  first_inputs(c, inputs);
  specify_inputs(c->steps[0], inputs, KNOWS_SHAPE, specs);
  od_prepared *prepared;
  must(prepare_step(c->rig->context, c->steps[0], LABEL_SUBJECT, NULL, specs, &prepared));
  const uint64_t digest = digest_shared_memory();
  for (caller *each = callers; each < callers + CROWD_SIZE; each++) {
    each->prepared = prepared;
    call_alone(each);
  }
  const bool is_suspect = digest_shared_memory() != digest && suspect_cases++ < MOST_SUSPECT_CASES;
  for (int i = 0; is_suspect && i < CROWD_SIZE; i++) callers[i].end_ns = now_ns() + SUSPECT_NS;
  run_crowd(call_repeatedly, callers);
  od_prepared_release(prepared);
  for (caller *each = callers; each < callers + CROWD_SIZE; each++) {
    for (int i = 0; i < MAX_RESULTS; i++) od_tensor_release(each->expected[i]);
    case_free(&each->c);
  }
}

// Identical calls leave the same state in whatever order they come. So the rest of the case must go
// the same way whether they came in turn or at once.
static void check_case_with_state(const test_case *c) {
  enum { SERIAL_NS = 4000000, MOST_CALLS = 500 };
  outcome in_turn, at_once;
  run_mode mode = {.proxy.loops = LOOP_REAL, .extra_calls = 1};
  job_enter(CHECK_CONCURRENCY, "when several threads made each of its calls at once");
  const int64_t start = now_ns();
  run_case(c, mode, &in_turn);
  const int64_t affordable = 1 + SERIAL_NS / (now_ns() - start + 1);
  outcome_free(&in_turn);
  mode.extra_calls = affordable < MOST_CALLS ? (int)affordable + 1 : MOST_CALLS;
  run_case(c, mode, &in_turn);
  mode.overlaps_extra_calls = true;
  run_case(c, mode, &at_once);
  const comparison result = compare_outcomes(c, &at_once, &in_turn, BOTH_ROUNDED);
  if (result.differs && case_is_deterministic(c)) job_fail(CHECK_CONCURRENCY, "%s", result.text);
  outcome_free(&in_turn);
  outcome_free(&at_once);
}

void check_concurrency(const case_maker *maker, const test_case *c) {
  if (case_is_pure(c)) {
    check_pure_case(maker, c);
  } else {
    check_case_with_state(c);
  }
}
