#include "sdk/conformance/checks/campaign.h"

#include "sdk/conformance/checks/gradient.h"

enum {
  GUESSES_PER_CASE = 300,
  GENERATIONS_PER_CASE = 10,
  EMPTIED_SIZES = 5,  // The first so many sizes of a case take turns to be zero.
  SMALL_ELEMENTS = 1 << 9
};

static void check_shape_function(campaign *self, const test_case *c, const od_tensor **inputs,
                                 const od_prepared *inferred) {
  if (c->origin == ORIGIN_MUTATION) return;
  od_shape outputs[MAX_TENSORS];
  for (int64_t i = 0; i < od_prepared_output_count(inferred); i++) {
    outputs[i] = od_prepared_output(inferred, i).shape;
  }
  check_partial_shapes(c->rig, c->steps[0], inputs, outputs);
  self->tally->cases++;
}

static int64_t largest_tensor(const step *call, const od_prepared *inferred) {
  int64_t largest = 0, count;
  for (int i = 0; i < call->input_count; i++) {
    const od_tensor *input = call->inputs[i].tensor;
    if (input && input->count > largest) largest = input->count;
  }
  for (int64_t i = 0; inferred && i < od_prepared_output_count(inferred); i++) {
    must(od_shape_count(od_prepared_output(inferred, i).shape, &count));
    if (count > largest) largest = count;
  }
  return largest;
}

// Gives the case to the shape function, and returns as campaign_sketch does. Without a kernel
// entry, that is all there is to check.
static int64_t admit(campaign *self, const test_case *c) {
  if (c->is_discarded) return -1;
  case_describe(c, current_job->case_text, sizeof current_job->case_text);
  current_job->has_case = true;
  if (c->step_count > 1 || c->steps[0]->expected_error) {
    return c->rig->entry ? largest_tensor(c->steps[0], NULL) : -1;
  }
  const bool is_valid = c->origin == ORIGIN_GENERATOR || c->origin == ORIGIN_EXAMPLE;
  job_enter(is_valid ? CHECK_SHAPES : CHECK_REFUSALS, "in its shape function");
  const od_tensor *inputs[MAX_TENSORS];
  first_inputs(c, inputs);
  od_prepared *inferred;
  od_status status = infer_outputs(c->rig, c->steps[0], inputs, &inferred);
  if (status && is_valid) job_fail(CHECK_SHAPES, "it refused a valid case: %s", status->message);
  if (status) snprintf(self->last_refusal, sizeof self->last_refusal, "%s", status->message);
  od_status_free(status);
  const bool is_accepted = inferred && !outputs_are_excessive(c, inferred);
  if (is_accepted && !c->rig->entry) check_shape_function(self, c, inputs, inferred);
  const int64_t elements = is_accepted ? largest_tensor(c->steps[0], inferred) : -1;
  od_prepared_release(inferred);
  return elements;
}

static void note_coverage(campaign *self, const step *call) {
  for (int64_t i = 0; i < call->schema->attr_count && i < 64; i++) {
    self->varied_attrs |= (uint64_t)step_varies(call, call->schema->attrs[i]) << i;
  }
  for (int i = 0; i < call->input_count; i++) {
    *(call->inputs[i].is_absent ? &self->absent_inputs : &self->present_inputs) |= (uint64_t)1 << i;
  }
}

static case_result check(campaign *self, const test_case *c) {
  rig *setup = self->maker.rig;
  if (!setup->entry) return (case_result){.is_computed = true};
  if (!c->is_forward) {
    const case_result result = check_case(&self->maker, c, self->tally);
    if (result.is_telling && c->step_count == 1) note_coverage(self, c->steps[0]);
    return result;
  }
  const case_result result = check_gradient(setup, c);
  if (result.is_compared && strcmp(c->rig->op, setup->op) != 0) {
    self->tally->cases++;
    self->tally->compared_cases++;
    self->tally->telling_cases += result.is_telling;
    self->tally->has_values = true;
    if (self->tally->reference < REFERENCE_DIFFERENCES)
      self->tally->reference = REFERENCE_DIFFERENCES;
  }
  return result;
}

// `out_result` is null for a sketch.
static int64_t try_case(campaign *self, draw *source, case_wish wish, case_result *out_result) {
  test_case c;
  current_job->case_text[0] = '\0';
  source->record = &current_job->choices;
  source->is_sketch = !out_result;
  case_make(&self->maker, &self->types, source, wish, &c);
  const int64_t elements =
      !source->must_show_flavour || source->shows_flavour ? admit(self, &c) : -1;
  if (out_result) *out_result = elements < 0 ? (case_result){0} : check(self, &c);
  case_free(&c);
  return elements;
}

int64_t campaign_sketch(campaign *self, draw *source, case_wish wish) {
  return try_case(self, source, wish, NULL);
}

case_result campaign_try_script(campaign *self) {
  const choices script = current_job->choices;
  case_result result;
  try_case(self, &(draw){.script = &script}, (case_wish){0}, &result);
  return result;
}

bool campaign_searches(const campaign *self, case_wish wish) {
  const bool is_forward = wish.source == SOURCE_FORWARD;
  const case_source source = is_forward ? wish.forward_source : wish.source;
  return source == SOURCE_SHAPES ||
         (source == SOURCE_STANDARD && (is_forward || !self->maker.standard));
}

case_result campaign_try_random(campaign *self, flavour kind, case_wish wish) {
  const uint64_t turn =
      kind == FLAVOUR_EMPTY ? self->empty_count++ + self->maker.rig->settings->seed : 0;
  const bool is_search = campaign_searches(self, wish);
  int most_tries = is_search ? GUESSES_PER_CASE : GENERATIONS_PER_CASE;
  if (wish.source == SOURCE_EXAMPLES || (wish.is_mutated && !is_search)) most_tries = 1;
  if (wish.source == SOURCE_SHAPES) most_tries = GUESSES_PER_CASE / 6;
  case_result result = {0};
  for (int tried = 0; tried < most_tries; tried++) {
    draw source = {.random = random_next(&self->random),
                   .flavour = kind,
                   .room = SMALL_ELEMENTS,
                   .sizes_before_zero = (int)((turn + (uint64_t)tried) % EMPTIED_SIZES),
                   .must_show_flavour = kind == FLAVOUR_EMPTY && tried < GENERATIONS_PER_CASE / 2};
    if (try_case(self, &source, wish, is_search ? NULL : &result) < 0) continue;
    return is_search ? campaign_try_script(self) : result;
  }
  return result;
}
