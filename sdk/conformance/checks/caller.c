#include "sdk/conformance/checks/caller.h"

#include "sdk/conformance/checks/compare.h"

void callers_begin(const case_maker *maker, const test_case *c, caller *callers, int count) {
  const job_place place = job_place_now();
  for (int i = 0; i < count; i++) {
    callers[i] = (caller){0};
    case_make_relative(maker, c, false, (uint64_t)i, &callers[i].c);
  }
  job_enter(place.check, place.activity);
  proxy = (proxy_behaviour){.loops = LOOP_REAL};
  const od_tensor *inputs[MAX_TENSORS];
  od_tensor_spec specs[MAX_TENSORS];
  first_inputs(c, inputs);
  specify_inputs(c->steps[0], inputs, KNOWS_SHAPE, specs);
  must(prepare_step(c->rig->context, c->steps[0], LABEL_SUBJECT, c->rig->stream, specs,
                    &callers->prepared));
  for (int i = 1; i < count; i++) callers[i].prepared = callers->prepared;
}

// `results` gets the outputs and the updated inputs, in host memory, without any object.
static od_status call(const caller *self, od_tensor **results) {
  const od_tensor *inputs[MAX_TENSORS];
  first_inputs(&self->c, inputs);
  copy_mutable_inputs(self->c.steps[0], inputs, results + od_prepared_output_count(self->prepared));
  od_status status = run_and_wait(self->prepared, self->c.rig->stream, inputs, results);
  for (int i = 0; i < MAX_RESULTS; i++) {
    od_tensor *made = results[i];
    if (!made) continue;
    results[i] = status || dtype_is_object(made->dtype) ? NULL : tensor_copy_to_host(made);
    od_tensor_release(made);
  }
  return status;
}

void caller_call_first(caller *self) {
  od_status status = self->c.is_discarded ? OD_OK : call(self, self->expected);
  self->is_valid = !self->c.is_discarded && !status;
  od_status_free(status);
}

void caller_call_again(const caller *self) {
  if (!self->is_valid) return;
  od_tensor *results[MAX_RESULTS] = {0};
  must(call(self, results));
  comparison result = {.is_telling = true};
  for (int i = 0; i < MAX_RESULTS; i++) {
    if (!results[i]) continue;
    compare_tensors(&self->c, results[i], self->expected[i], BOTH_ROUNDED, 0, i, &result);
    od_tensor_release(results[i]);
  }
  if (result.differs) job_fail(current_job->check, "%s", result.text);
}

void callers_free(caller *callers, int count) {
  od_prepared_release(callers->prepared);
  for (caller *each = callers; each < callers + count; each++) {
    for (int i = 0; i < MAX_RESULTS; i++) od_tensor_release(each->expected[i]);
    case_free(&each->c);
  }
}
