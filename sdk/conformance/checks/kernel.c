// Takes one entry, or one shape function, through its dtypes and their cases.
#include "sdk/conformance/checks/gradient.h"
#include "sdk/conformance/checks/jobs.h"
#include "sdk/conformance/checks/large_cases.h"
#include "sdk/conformance/generators/generators.h"

enum {
  CASES_PER_KERNEL = 72,  // Shared among its combinations of dtypes; a device gets a third.
  MANY_COMBINATIONS = 40,
  TRIES_FOR_FIRST_CASE = 30,
  TRIES_FOR_THOROUGH_CASE = 3,
  CASES_PER_VARIATION = 3,
  FORWARD_CASES = 12,
  RECORDED_TRIES = 8
};

// A dtype's budgets are shares of the time limit, so that one flag gives a slow kernel more.
static int64_t large_budget_ns(const campaign *self) {
  const combinations *all = self->types.all;
  const int64_t limit = self->maker.rig->settings->time_limit_ns;
  if (current_job->is_one_of_many) return limit / 60;
  return limit / 4 / (all->count / all->per_dtype > 2 ? all->count / all->per_dtype : 2);
}

static bool is_out_of_time(const campaign *self, int64_t start_ns) {
  const int64_t limit = self->maker.rig->settings->time_limit_ns;
  if (effort_ns() - start_ns < limit / (current_job->is_one_of_many ? 60 : 3)) return false;
  job_note("It got fewer cases, for its speed: a higher --time-limit gives it more");
  return true;
}

static bool starts_dtype(const campaign *self) {
  return current_job->combination % self->types.all->per_dtype == 0;
}

// It goes on past the plan while most cases have given the kernel nothing to compute, or none has
// had a result that says anything.
static bool needs_more(const campaign *self, int tried, int computed, int planned) {
  if (tried < planned) return true;
  if (!computed || (self->tally->compared_cases && !self->tally->telling_cases))
    return tried < TRIES_FOR_FIRST_CASE + planned;
  return computed < planned / 2 && tried < 5 * planned;
}

// Says whether the kernel computed any.
static bool try_small_cases(campaign *self, case_source source, int case_count) {
  const int64_t start = effort_ns();
  int computed = 0, thorough_tries = starts_dtype(self) ? TRIES_FOR_THOROUGH_CASE : 0;
  for (int i = 0; needs_more(self, i, computed, case_count); i++) {
    if (i >= FLAVOUR_COUNT && is_out_of_time(self, start)) return computed;
    const flavour kind = (current_job->combination * case_count + i) % FLAVOUR_COUNT;
    const case_result result = campaign_try_random(
        self, kind,
        (case_wish){.source = source, .depth = thorough_tries ? DEPTH_THOROUGH : DEPTH_USUAL});
    computed += result.is_computed;
    if (result.is_computed && thorough_tries)
      thorough_tries = result.is_compared && !result.is_telling ? thorough_tries - 1 : 0;
  }
  for (int i = 0; computed && i < case_count && !is_out_of_time(self, start); i++) {
    campaign_try_random(self, i % 2 ? FLAVOUR_ODD : FLAVOUR_SMALL,
                        (case_wish){.source = source, .is_mutated = true});
  }
  return computed;
}

static void try_variation(campaign *self, case_source source, variation kind, int64_t index) {
  const int count = current_job->is_one_of_many ? 1 : CASES_PER_VARIATION;
  for (int tried = 0, computed = 0; computed < count && tried < 2 * count; tried++) {
    const case_wish wish = {.source = source,
                            .depth = tried ? DEPTH_VALUES : DEPTH_USUAL,
                            .variation = kind,
                            .variation_index = index};
    computed +=
        campaign_try_random(self, tried % 2 ? FLAVOUR_SMALL : FLAVOUR_ODD, wish).is_computed;
  }
}

static bool is_type(const od_attr_schema *attr) {
  return (attr->kind & ~OD_ATTR_LIST) == OD_ATTR_TYPE;
}

static void try_variations(campaign *self, case_source source) {
  const od_schema *schema = self->maker.rig->schema;
  const int64_t start = effort_ns();
  if (schema->flags & OD_OP_STATEFUL) return;
  for (int64_t i = 0; i < schema->attr_count && i < MAX_ATTRS; i++) {
    if (schema->attrs[i]->default_value && !is_type(schema->attrs[i]))
      try_variation(self, source, VARY_ATTRIBUTE, i);
  }
  for (int64_t i = 0; i < schema->input_count && i < MAX_TENSORS; i++) {
    if (schema->inputs[i]->flags & OD_ARG_OPTIONAL) try_variation(self, source, VARY_PRESENCE, i);
  }
  for (int64_t i = 0; i < MAGNITUDE_COUNT && !is_out_of_time(self, start); i++) {
    try_variation(self, source, VARY_MAGNITUDE, i);
  }
}

// Shapes that fit no case would otherwise be passed over without a word.
static void try_given_shapes(campaign *self) {
  for (size_t i = 0; i < json_array_size(self->maker.shapes); i++) {
    const case_wish wish = {.source = SOURCE_SHAPES, .depth = DEPTH_USUAL, .index = (int64_t)i};
    int computed = 0;
    *self->last_refusal = '\0';
    for (int tried = 0; computed < 2 && tried < 8; tried++) {
      computed +=
          campaign_try_random(self, tried % 2 ? FLAVOUR_SMALL : FLAVOUR_LEAST, wish).is_computed;
    }
    if (computed) continue;
    char *text = json_dumps(json_array_get(self->maker.shapes, i), JSON_COMPACT);
    if (campaign_sketch(self, &(draw){.flavour = FLAVOUR_LEAST}, wish) >= 0) {
      job_note("It declined or refused some of the given shapes, such as: %s", text);
      free(text);
      continue;
    }
    current_job->has_case = false;
    job_enter(CHECK_CASES, "");
    job_fail(CHECK_CASES, "no valid call has the shapes %s: %s", text,
             *self->last_refusal
                 ? self->last_refusal
                 : "they are not one for each input, or have more than 2^27 elements");
  }
}

static void try_gradient(campaign *self) {
  const int64_t start = effort_ns();
  for (int i = 0, telling = 0;
       telling < FORWARD_CASES && i < 4 * FORWARD_CASES && !is_out_of_time(self, start); i++) {
    const case_wish wish = {
        .source = SOURCE_FORWARD,
        .forward_source = i % 2 && self->maker.forward->author ? SOURCE_AUTHOR : SOURCE_STANDARD};
    telling += campaign_try_random(self, i % 3 ? FLAVOUR_PLANNED : FLAVOUR_SMALL, wish).is_telling;
  }
  if (!starts_dtype(self)) return;
  for (int i = 0; i < 4 * MODERATE_MAGNITUDE_COUNT && !is_out_of_time(self, start); i++) {
    const case_wish wish = {.source = SOURCE_FORWARD,
                            .variation = VARY_MAGNITUDE,
                            .variation_index = i % MODERATE_MAGNITUDE_COUNT};
    campaign_try_random(self, FLAVOUR_ODD, wish);
  }
  try_large_gradients(self, large_budget_ns(self) / 2);
  for (size_t i = 0; i < json_array_size(self->maker.forward->shapes); i++) {
    const case_wish wish = {
        .source = SOURCE_FORWARD, .forward_source = SOURCE_SHAPES, .index = (int64_t)i};
    campaign_try_random(self, FLAVOUR_SMALL, wish);
  }
}

// Large cases take nearly all the time. Where a kernel is a reference, or one of many, most of them
// go to the dtypes that models use. An op with state moves few elements.
static bool deserves_all_sizes(const campaign *self) {
  const rig *setup = self->maker.rig;
  const combinations *all = self->types.all;
  const bool is_reference = entry_is_reference(setup);
  if (!is_reference && !current_job->is_one_of_many) return true;
  if (setup->schema->flags & OD_OP_STATEFUL || (is_reference && !self->maker.standard))
    return false;
  bool has_float32 = false;
  for (int i = 0; all->attr_count && i < all->option_counts[0]; i++)
    has_float32 |= all->options[0][i] == OD_FLOAT32;
  if (!has_float32) return current_job->combination == 0;
  return self->types.dtypes[0] == OD_FLOAT32 || (!is_reference && self->types.main == OD_BFLOAT16);
}

static void try_large(campaign *self, const case_source *sources, int source_count) {
  const bool is_full = deserves_all_sizes(self);
  for (int i = 0; i < source_count; i++) {
    try_large_cases(self, sources[i], is_full, large_budget_ns(self) / source_count);
  }
  if (self->maker.rig->settings->options->large && is_full && source_count)
    try_repeated_case(self, sources[0]);
}

// Random elements may not be valid, so a call gets a few tries.
static void try_recorded_calls(campaign *self) {
  const settings *given = self->maker.rig->settings;
  const bool is_brief = given->options->results_only;
  if (is_brief && entry_is_reference(self->maker.rig)) job_pass();
  for (int64_t i = 0; i < given->call_count; i++) {
    const case_wish wish = {.source = SOURCE_SHAPES, .depth = DEPTH_USUAL, .index = i};
    if (strcmp(given->calls[i]->op, self->maker.rig->op) != 0) continue;
    for (int tried = 0, compared = 0; compared < 2 - is_brief && tried < RECORDED_TRIES; tried++) {
      if (campaign_sketch(self,
                          &(draw){.random = random_next(&self->random), .flavour = FLAVOUR_ODD},
                          wish) < 0)
        break;
      const case_result result = campaign_try_script(self);
      compared += result.is_telling;
    }
  }
}

static void try_combination(campaign *self) {
  const rig *setup = self->maker.rig;
  const int32_t combination_count = self->types.all->count;
  const int least = combination_count > MANY_COMBINATIONS ? 2 : FLAVOUR_COUNT;
  int case_count = CASES_PER_KERNEL / (setup->stream ? 3 : 1) / combination_count;
  if (case_count < least) case_count = least;
  for (size_t i = 0; i < json_array_size(self->maker.examples); i++) {
    campaign_try_random(
        self, FLAVOUR_SMALL,
        (case_wish){.source = SOURCE_EXAMPLES, .depth = DEPTH_THOROUGH, .index = (int64_t)i});
  }
  case_source sources[2];
  int source_count = 0;
  if (self->maker.author && try_small_cases(self, SOURCE_AUTHOR, case_count))
    sources[source_count++] = SOURCE_AUTHOR;
  if (!setup->domain.is_generated_only && try_small_cases(self, SOURCE_STANDARD, case_count))
    sources[source_count++] = SOURCE_STANDARD;
  if (!setup->entry) return;
  if (self->maker.forward) try_gradient(self);
  if (!starts_dtype(self)) return;
  for (int i = 0; i < source_count && !setup->domain.is_generated_only; i++)
    try_variations(self, sources[i]);
  try_large(self, sources, source_count);
  if (self->tally->cases || self->tally->verdict == VERDICT_DECLINED) try_given_shapes(self);
}

static bool lacks_large_answers(const dtype_result *tally) {
  return tally->most_unanswered_elements > 4 * tally->most_compared_elements;
}

// Zeros are the right result of some standard ops, and there the runner has made the cases.
static verdict verdict_of(const campaign *self, const dtype_result *tally) {
  const rig *setup = self->maker.rig;
  if (!tally->cases) return tally->verdict ? tally->verdict : VERDICT_UNTESTED;
  if (lacks_large_answers(tally)) return VERDICT_UNVERIFIED;
  if (!tally->has_values || tally->telling_cases || entry_is_reference(setup))
    return VERDICT_PASSED;
  return tally->compared_cases && self->maker.standard ? VERDICT_PASSED : VERDICT_UNVERIFIED;
}

static void note_gaps(const campaign *self) {
  const od_schema *schema = self->maker.rig->schema;
  if (!self->present_inputs || self->maker.standard || self->maker.rig->settings->calls) return;
  for (int64_t i = 0; i < schema->attr_count && i < 64; i++) {
    if (is_type(schema->attrs[i]) || self->varied_attrs >> i & 1) continue;
    job_note("No compared case had another %s than the default: an example can give one",
             schema->attrs[i]->name);
  }
  for (int64_t i = 0; i < schema->input_count && i < 64 && !schema->inputs[i]->count_attr; i++) {
    const bool has_both = (self->absent_inputs & self->present_inputs) >> i & 1;
    if (has_both || !(schema->inputs[i]->flags & OD_ARG_OPTIONAL)) continue;
    job_note("No compared case was %s %s: an example can be",
             self->absent_inputs >> i & 1 ? "with" : "without", schema->inputs[i]->name);
  }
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

static void require_verified(void) {
  for (od_dtype dtype = 0; dtype < OD_DTYPE_END; dtype++) {
    const dtype_result *each = &current_job->dtypes[dtype];
    if (each->verdict != VERDICT_UNVERIFIED) continue;
    const char *name = dtype ? od_dtype_name(dtype) : "any dtype";
    if (lacks_large_answers(each)) {
      job_end(VERDICT_UNVERIFIED, "in %s, its Python reference gave no result for %s case", name,
              each->compared_cases ? "the largest" : "any");
    }
    if (each->compared_cases) {
      job_end(VERDICT_UNVERIFIED,
              "in %s, zeros would have passed every case that was compared. Give cases with other "
              "results, or a tighter tolerance",
              name);
    }
    job_end(VERDICT_UNVERIFIED,
            "in %s, its values were never compared%s. Give it a reference kernel, a function with "
            "--reference, or expected values",
            name, each->reference == REFERENCE_ITSELF ? " with other code than its own" : "");
  }
}

static _Noreturn void conclude(const campaign *self) {
  bool has_declined = false;
  require_verified();
  for (const dtype_result *each = current_job->dtypes; each < current_job->dtypes + OD_DTYPE_END;
       each++) {
    if (each->cases) job_pass();
    has_declined |= each->verdict == VERDICT_DECLINED;
  }
  if (self->maker.rig->settings->calls)
    job_end(VERDICT_UNAVAILABLE, "it takes none of the recorded calls");
  if (has_declined)
    job_end(VERDICT_UNTESTED,
            "it declined every case; if it takes only some shapes, give them with --shapes");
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
  const char *forward_op = forward_op_of(&setup);
  rig forward_setup;
  case_maker forward_maker;
  if (forward_op && setup.entry) {
    forward_setup = rig_for_op(&setup, forward_op);
    forward_maker = case_maker_for(&forward_setup);
    self.maker.forward = &forward_maker;
  }
  combinations all;
  combinations_of(&setup, &all);
  if (state->combination >= all.count) job_end(VERDICT_UNTESTED, "there is no such case");
  if (state->is_scripted) {
    start_combination(&self, &all, state->combination);
    const case_result result = campaign_try_script(&self);
    if (result.is_computed && !result.is_compared && self.tally->has_values &&
        !entry_is_reference(&setup)) {
      job_end(VERDICT_UNVERIFIED,
              "It broke no rule, but no reference gave values to compare with.");
    }
    job_pass();
  }
  for (int32_t index = state->combination; index < all.count; index++) {
    start_combination(&self, &all, index);
    (given->calls ? try_recorded_calls : try_combination)(&self);
    self.tally->verdict = verdict_of(&self, self.tally);
  }
  note_gaps(&self);
  state->has_case = false;
  state->next_dtype_start = state->combination = 0;
  rig_close(&setup);
  conclude(&self);
}
