// Takes one entry, or one shape function, through its dtypes and their cases.
#include "sdk/conformance/cases/elements.h"
#include "sdk/conformance/checks/jobs.h"
#include "sdk/conformance/checks/one_case.h"
#include "sdk/conformance/checks/shapes.h"

enum {
  CASES_PER_KERNEL = 72,  // Shared among its combinations of dtypes; a device gets a third.
  MANY_COMBINATIONS = 40,
  GUESSES_PER_CASE = 300,
  GENERATIONS_PER_CASE = 10,
  TRIES_FOR_FIRST_CASE = 30,
  EMPTIED_SIZES = 5,  // The first so many sizes of a case take turns to be zero.
  SMALL_ELEMENTS = 1 << 9
};

typedef struct campaign {
  case_maker maker;
  combination types;
  dtype_result *tally;
  uint64_t random;
  int64_t computed_count;  // For this combination.
  uint64_t empty_count;
  char last_refusal[512];
} campaign;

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

// Whether the shape function lets the case through. Without a kernel entry, that is all there is to
// check.
static bool is_worth_running(campaign *self, const test_case *c) {
  if (c->is_discarded) return false;
  case_describe(c, current_job->case_text, sizeof current_job->case_text);
  current_job->has_case = true;
  if (c->step_count > 1 || c->steps[0]->expected_error) return c->rig->entry;
  const bool is_valid = c->origin == ORIGIN_GENERATOR || c->origin == ORIGIN_EXAMPLE;
  job_enter(is_valid ? CHECK_SHAPES : CHECK_REFUSALS, "in its shape function");
  const od_tensor *inputs[MAX_TENSORS];
  first_inputs(c, inputs);
  od_prepared *inferred;
  od_status status = infer_outputs(c->rig, c->steps[0], inputs, &inferred);
  if (status && is_valid) job_fail(CHECK_SHAPES, "it refused a valid case: %s", status->message);
  if (status) snprintf(self->last_refusal, sizeof self->last_refusal, "%s", status->message);
  od_status_free(status);
  const bool is_accepted = inferred && !outputs_are_excessive(inferred);
  if (is_accepted && !c->rig->entry) check_shape_function(self, c, inputs, inferred);
  od_prepared_release(inferred);
  return is_accepted;
}

static bool try_case(campaign *self, draw *source, case_wish wish) {
  test_case c;
  current_job->case_text[0] = '\0';
  case_make(&self->maker, &self->types, source, wish, &c);
  const bool is_usable =
      (!source->must_show_flavour || source->shows_flavour) && is_worth_running(self, &c);
  const int64_t cases_before = self->tally->cases;
  if (is_usable && c.rig->entry && !source->is_sketch) check_case(&self->maker, &c, self->tally);
  self->computed_count += c.rig->entry ? self->tally->cases - cases_before : is_usable;
  case_free(&c);
  return is_usable;
}

static void try_script(campaign *self) {
  const choices script = current_job->choices;
  try_case(self, &(draw){.record = &current_job->choices, .script = &script}, (case_wish){0});
}

// Enough for several grains of a parallel loop, and to overflow 16 bits. That is too slow to have
// everywhere, so it goes to the dtypes that matter most.
static int64_t large_elements(const campaign *self) {
  const od_dtype dtype = self->types.main;
  if (dtype == OD_STRING) return 1 << 12;
  if (self->maker.rig->stream || current_job->combination % self->types.all->per_dtype)
    return 1 << 14;
  return dtype == OD_FLOAT32 || self->types.all->count <= 4 ? 1 << 17 : 1 << 15;
}

static void try_random_case(campaign *self, flavour kind, case_wish wish) {
  const uint64_t turn =
      kind == FLAVOUR_EMPTY ? self->empty_count++ + self->maker.rig->settings->seed : 0;
  const bool is_search = wish.source == SOURCE_STANDARD && !self->maker.standard;

  for (int tried = 0; tried < (is_search ? GUESSES_PER_CASE : GENERATIONS_PER_CASE); tried++) {
    draw source = {.record = &current_job->choices,
                   .random = random_next(&self->random),
                   .flavour = kind,
                   .room = kind == FLAVOUR_LARGE ? large_elements(self) : SMALL_ELEMENTS,
                   .is_sketch = is_search,
                   .sizes_before_zero = (int)((turn + (uint64_t)tried) % EMPTIED_SIZES),
                   .must_show_flavour = kind >= FLAVOUR_EMPTY && tried < GENERATIONS_PER_CASE / 2};
    const bool is_usable = try_case(self, &source, wish);
    if (is_usable && is_search) try_script(self);
    // A mutation that the shape function refuses has done its work.
    if (is_usable || (wish.is_mutated && !is_search)) return;
  }
}

// It goes on past the plan while most cases have given the kernel nothing to compute.
static bool needs_more(const campaign *self, int tried, int planned) {
  if (tried < planned) return true;
  if (!self->computed_count) return tried < TRIES_FOR_FIRST_CASE;
  return self->computed_count < planned / 2 && tried < 5 * planned;
}

static void try_source(campaign *self, case_source source, int case_count) {
  const int32_t index = current_job->combination;
  const bool starts_dtype = index % self->types.all->per_dtype == 0;
  self->computed_count = 0;
  for (int i = 0; needs_more(self, i, case_count); i++) {
    flavour kind = (index * case_count + i) % FLAVOUR_COUNT;
    // Large cases take nearly all the time, so most rounds of the flavours go without.
    if (kind == FLAVOUR_LARGE && i / FLAVOUR_COUNT % 3) kind = FLAVOUR_ODD;
    const bool is_thorough =
        starts_dtype && (!self->computed_count || (kind == FLAVOUR_LARGE && i < FLAVOUR_COUNT));
    try_random_case(self, kind, (case_wish){.source = source, .is_thorough = is_thorough});
  }
  for (int i = 0; self->computed_count && i < case_count; i++) {
    try_random_case(self, i % 2 ? FLAVOUR_ODD : FLAVOUR_SMALL,
                    (case_wish){.source = source, .is_mutated = true});
  }
}

static void try_combination(campaign *self) {
  const int32_t combination_count = self->types.all->count;
  const int least = combination_count > MANY_COMBINATIONS ? 2 : FLAVOUR_COUNT;
  int case_count = CASES_PER_KERNEL / (self->maker.rig->stream ? 3 : 1) / combination_count;
  if (case_count < least) case_count = least;
  for (size_t i = 0; i < json_array_size(self->maker.examples); i++) {
    try_case(self, &(draw){.record = &current_job->choices},
             (case_wish){.source = SOURCE_EXAMPLES, .is_thorough = true, .example = (int64_t)i});
  }
  if (self->maker.author) try_source(self, SOURCE_AUTHOR, case_count);
  try_source(self, SOURCE_STANDARD, case_count);
}

static void start_combination(campaign *self, const combinations *all, int32_t index) {
  job *state = current_job;
  state->combination = index;
  self->types = combination_at(all, index);
  state->dtype = self->types.main;
  state->next_dtype_start =
      all->fixed ? 0 : (index / all->per_dtype + 1) * all->per_dtype % all->count;
  self->tally = &state->dtypes[state->dtype];
  self->random = self->maker.rig->settings->seed;
  self->random = random_next(&self->random) ^ (uint64_t)state->index << 32 ^ (uint64_t)index;
}

static _Noreturn void conclude(const campaign *self) {
  bool has_declined = false;
  for (const dtype_result *each = current_job->dtypes; each < current_job->dtypes + OD_DTYPE_END;
       each++) {
    if (each->cases) job_pass();
    has_declined |= each->verdict == VERDICT_DECLINED;
  }
  if (has_declined) job_end(VERDICT_UNTESTED, "it declined every case");
  job_end(VERDICT_UNTESTED, "no valid case could be made; supply examples or a generator%s%s",
          *self->last_refusal ? ". The last refusal was: " : "", self->last_refusal);
}

void require_sound_device(const inventory *listed) {
  for (int32_t i = 0; i < listed->device_count; i++) {
    if (strcmp(listed->devices[i].kind, listed->entries[current_job->index].device) != 0) continue;
    if (listed->devices[i].is_broken) job_end(VERDICT_UNTESTED, "its device failed a check");
    return;
  }
}

void check_kernel(const settings *given) {
  job *state = current_job;
  rig setup;
  rig_open(given, &setup);
  campaign self = {.maker = case_maker_for(&setup)};
  combinations all;
  combinations_of(&setup, &all);
  if (state->combination >= all.count) job_end(VERDICT_UNTESTED, "there is no such case");
  if (state->is_scripted) {
    start_combination(&self, &all, state->combination);
    try_script(&self);
    job_pass();
  }
  for (int32_t index = state->combination; index < all.count; index++) {
    start_combination(&self, &all, index);
    try_combination(&self);
    if (self.tally->cases) self.tally->verdict = VERDICT_PASSED;
    if (!self.tally->verdict) self.tally->verdict = VERDICT_UNTESTED;
  }
  state->has_case = false;
  state->next_dtype_start = state->combination = 0;
  json_decref(self.maker.examples);
  rig_close(&setup);
  conclude(&self);
}
