#include "sdk/conformance/cases/maker.h"

#include "sdk/conformance/generators/generators.h"

static bool takes_range(const od_schema *schema, const char *name) {
  for (int64_t i = 0; i < schema->input_count; i++) {
    if (strcmp(schema->inputs[i]->name, name) == 0) return true;
  }
  for (int64_t i = 0; i < schema->attr_count; i++) {
    const od_attr_schema *attr = schema->attrs[i];
    if (strcmp(attr->name, name) == 0)
      return attr->kind == OD_ATTR_INT || attr->kind == OD_ATTR_FLOAT;
  }
  return false;
}

static void require_sound_domain(const rig *setup) {
  if (setup->domain.op && standard_generator(setup->op)) {
    job_fail(CHECK_CASES,
             "the domain of a standard op such as %s cannot be narrowed, since a host gives it any "
             "input. A Create_fn can decline attributes and shapes",
             setup->op);
  }
  const char *name;
  json_t *range;
  json_object_foreach(setup->domain.ranges, name, range) {
    if (takes_range(setup->schema, name)) continue;
    job_fail(
        CHECK_CASES,
        "the domain of %s has a range for '%s', which is not one of its inputs, ints or floats",
        setup->op, name);
  }
}

case_maker case_maker_for(rig *setup) {
  job_enter(CHECK_CASES, "");
  require_sound_domain(setup);
  return (case_maker){.rig = setup,
                      .standard = standard_generator(setup->op),
                      .author = rig_generator(setup),
                      .examples = setup->settings->cases.examples,
                      .shapes = json_object_get(setup->settings->shapes, setup->op)};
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

// The op of a forward case may have type attributes that its gradient lacks.
static void give_missing_types(test_case *self) {
  const step *call = case_current_step(self);
  for (int64_t i = 0; i < call->schema->attr_count; i++) {
    const od_attr_schema *attr = call->schema->attrs[i];
    if (attr->kind != OD_ATTR_TYPE || step_attr(call, attr->name)) continue;
    od_case_attr(&self->visible, od_attr_type(attr->name, attr_allows(attr, OD_FLOAT32)
                                                              ? OD_FLOAT32
                                                              : attr->allowed->value.types[0]));
  }
}

static void generate(const case_maker *self, case_source chosen, int64_t index, test_case *out) {
  const settings *given = self->rig->settings;
  if (given->calls) {
    out->origin = ORIGIN_SEARCH;
    recorded_case(out, given->calls[draw_proposed(out->draw, 0, given->call_count - 1, index)]);
    return;
  }
  const json_t *listed = chosen == SOURCE_EXAMPLES ? self->examples : self->shapes;
  const int64_t listed_count = chosen >= SOURCE_EXAMPLES ? (int64_t)json_array_size(listed) : 0;
  if (listed_count) index = draw_proposed(out->draw, 0, listed_count - 1, index);
  if (chosen == SOURCE_EXAMPLES && listed_count) {
    out->origin = ORIGIN_EXAMPLE;
    example_case(out, listed, (size_t)index);
  } else if (chosen == SOURCE_AUTHOR && self->author) {
    self->author(&out->visible);
  } else if (self->standard && !listed_count) {
    od_case_tolerance(&out->visible, 0, 0);  // Most standard ops only move elements.
    self->standard(&out->visible);
  } else {
    out->origin = ORIGIN_SEARCH;
    search_case(out, listed_count ? json_array_get(listed, (size_t)index) : NULL);
    out->is_discarded |= !listed_count && self->rig->domain.is_generated_only;
  }
}

void case_make(const case_maker *self, const combination *types, draw *source, case_wish wish,
               test_case *out) {
  job_enter(CHECK_CASES, "while a case was being made");
  source->record->count = 0;
  case_source chosen = draw_proposed(source, 0, SOURCE_FORWARD, wish.source);
  const bool is_forward = chosen == SOURCE_FORWARD && self->forward;
  if (is_forward) {
    self = self->forward;
    chosen = draw_proposed(source, 0, SOURCE_SHAPES, wish.forward_source);
  }
  case_begin(out, self->rig, types, source);
  out->is_forward = is_forward;
  source->largest_size = self->rig->domain.largest_size;
  const bool is_mutated = draw_proposed(source, 0, 1, wish.is_mutated);
  out->depth = draw_proposed(source, 0, DEPTH_REPEATED, wish.depth);
  const variation varied = draw_proposed(source, 0, VARY_INDICES, wish.variation);
  const int64_t varied_index =
      varied ? draw_proposed(source, 0, MAX_ATTRS, wish.variation_index) : 0;
  if (is_forward) give_missing_types(out);
  generate(self, chosen, wish.index, out);
  require_subject_step(out);
  leave_out_last_inputs(out);
  if (varied && !out->is_discarded) {
    vary_case(out, varied, varied_index);
    out->is_discarded |= self->rig->domain.is_generated_only;
  }
  if (out->origin == ORIGIN_SEARCH && !out->is_discarded) confine_case(out);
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
