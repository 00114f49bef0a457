#include "sdk/conformance/cases/maker.h"

#include "sdk/conformance/generators/generators.h"

static od_case_fn authors_generator(const rig *setup) {
  for (int32_t i = 0; i < setup->plugin.entry_count; i++) {
    const od_kernel_def *entry = &setup->plugin.entries[i];
    if (strcmp(entry->label, OD_LABEL_CASES) != 0 || strcmp(entry->op, setup->op) != 0) continue;
    const od_case_source *source = entry->user_data;
    if (!source || !OD_HAS_FIELD(od_case_source, source, generate)) {
      job_fail(CHECK_CASES, "the label '" OD_LABEL_CASES "' is only for the entries of OD_CASES");
    }
    return source->generate;
  }
  return NULL;
}

case_maker case_maker_for(rig *setup) {
  job_enter(CHECK_CASES, "");
  const char *path = setup->settings->examples;
  return (case_maker){setup, standard_generator(setup->op), authors_generator(setup),
                      path ? examples_read(path) : NULL};
}

static void require_subject_step(test_case *self) {
  case_current_step(self);
  for (int i = 0; i < self->step_count; i++) {
    if (self->steps[i]->is_subject) return;
  }
  self->is_discarded = true;
}

// So that each step has an entry for each input.
static void leave_out_last_inputs(test_case *self) {
  for (int i = 0; i < self->step_count && !self->is_discarded; i++) {
    step *call = self->steps[i];
    const od_schema *schema = call->schema;
    if (!schema->input_count || !(schema->inputs[schema->input_count - 1]->flags & OD_ARG_OPTIONAL))
      continue;
    while (call->input_count < MAX_TENSORS &&
           step_input_has(call, call->input_count, OD_ARG_OPTIONAL)) {
      call->inputs[call->input_count++] = (step_input){.is_absent = true};
    }
  }
}

void case_make(const case_maker *self, const combination *types, draw *source, case_wish wish,
               test_case *out) {
  job_enter(CHECK_CASES, "while a case was being made");
  source->record->count = 0;
  case_begin(out, self->rig, types, source);
  const case_source chosen = draw_proposed(source, 0, SOURCE_EXAMPLES, wish.source);
  const bool is_mutated = draw_proposed(source, 0, 1, wish.is_mutated);
  out->is_thorough = draw_proposed(source, 0, 1, wish.is_thorough);
  const int64_t example_count = (int64_t)json_array_size(self->examples);
  if (chosen == SOURCE_EXAMPLES && example_count) {
    out->origin = ORIGIN_EXAMPLE;
    example_case(out, self->examples,
                 (size_t)draw_proposed(source, 0, example_count - 1, wish.example));
  } else if (chosen == SOURCE_AUTHOR && self->author) {
    self->author(&out->visible);
  } else if (self->standard) {
    od_case_tolerance(&out->visible, 0, 0);  // Most standard ops only move elements.
    self->standard(&out->visible);
  } else {
    out->origin = ORIGIN_SEARCH;
    search_case(out);
  }
  require_subject_step(out);
  leave_out_last_inputs(out);
  if (is_mutated && !out->is_discarded) mutate_case(out);
  out->draw = NULL;
}

void case_make_relative(const case_maker *self, const test_case *original, bool is_tiny,
                        uint64_t salt, test_case *out) {
  choices record;
  draw source = {
      .record = &record, .script = &current_job->choices, .is_tiny = is_tiny, .salt = salt};
  case_make(self, original->types, &source, (case_wish){0}, out);
  const step *made = out->steps[0], *model = original->steps[0];
  out->is_discarded |= out->step_count != 1 || made->input_count != model->input_count;
  for (int i = 0; !out->is_discarded && i < made->input_count; i++) {
    out->is_discarded = made->inputs[i].is_absent != model->inputs[i].is_absent;
  }
}
