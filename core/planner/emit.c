// The last pass: copies from the draft just what a run needs, with slots in place of values.
#include "core/planner/draft.h"

// Null when out of memory.
static const int64_t *slots_of(plan *made, draft_value *const *values, int64_t count) {
  int64_t *slots = ARENA_NEW(&made->memory, int64_t, count);
  for (int64_t i = 0; slots && i < count; i++) slots[i] = values[i]->slot;
  return slots;
}

static od_status emit_released(plan *made, const draft_step *step, plan_step *out_step) {
  for (const draft_value *each = step->released; each; each = each->next_released) {
    out_step->released_count++;
  }
  int64_t *next = ARENA_NEW(&made->memory, int64_t, out_step->released_count);
  if (!next) return od_out_of_memory();
  out_step->released = next;
  for (const draft_value *each = step->released; each; each = each->next_released) {
    *next++ = each->slot;
  }
  return OD_OK;
}

static od_status emit_block(plan *made, const draft_block *block, plan_block *out_block);

static od_status emit_step(plan *made, const draft_step *step, plan_step *out_step) {
  plan_block *blocks = ARENA_NEW(&made->memory, plan_block, step->block_count);
  const bool lacks_index = step->kind == STEP_MERGE && !step->outputs[1]->is_read_later;
  *out_step = (plan_step){.kind = step->kind,
                          .may_be_dead = step->may_be_dead,
                          .chooses_by_index = step->chooses_by_index,
                          .kernel = step->kernel,
                          .inputs = slots_of(made, step->inputs, step->input_count),
                          .is_last_use = step->is_last_use,
                          .argument_count = step->argument_count,
                          .input_count = step->input_count,
                          .outputs = slots_of(made, step->outputs, step->output_count),
                          .output_count = step->output_count - lacks_index,
                          .blocks = blocks,
                          .block_count = step->block_count,
                          .routine = step->routine ? step->routine->emitted : NULL,
                          .info = step->info};
  if (!blocks || !out_step->inputs || !out_step->outputs) return od_out_of_memory();
  OD_TRY(emit_released(made, step, out_step));
  if (step->input_count > made->widest_step) made->widest_step = step->input_count;
  if (step->output_count > made->widest_step) made->widest_step = step->output_count;
  for (int64_t i = 0; i < step->block_count; i++) {
    OD_TRY(emit_block(made, &step->blocks[i], &blocks[i]));
  }
  return OD_OK;
}

static od_status emit_block(plan *made, const draft_block *block, plan_block *out_block) {
  int64_t count = 0;
  for (const draft_step *step = block->first; step; step = step->next) count++;
  plan_step *next = ARENA_NEW(&made->memory, plan_step, count);
  if (!next) return od_out_of_memory();
  *out_block = (plan_block){next, next + count};
  for (const draft_step *step = block->first; step; step = step->next) {
    OD_TRY(emit_step(made, step, next++));
  }
  return OD_OK;
}

static od_status emit_slots(const draft *self, plan *made) {
  plan_slot *slots = ARENA_NEW(&made->memory, plan_slot, self->values.count);
  od_tensor_spec *feeds = ARENA_NEW(&made->memory, od_tensor_spec, self->feed_count);
  made->fetches = slots_of(made, self->fetches, self->fetch_count);
  if (!slots || !feeds || !made->fetches) return od_out_of_memory();
  for (int64_t i = 0; i < self->values.count; i++) {
    const draft_value *value = draft_value_at(self, i);
    slots[i] = (plan_slot){value->constant, value->producer, value->index};
    if (i < self->feed_count) feeds[i] = value->spec;
  }
  made->slots = slots;
  made->slot_count = self->values.count;
  made->absent_slot = self->absent ? self->absent->slot : -1;
  made->feeds = feeds;
  made->feed_count = self->feed_count;
  made->fetch_sources = self->fetch_sources;
  made->fetch_count = self->fetch_count;
  return OD_OK;
}

// Counts the steps that hosts see, and lists them unless `infos` is null. A guarded replacement is
// shown as the steps that it adds.
static int64_t list_kernel_steps(const draft *self, const od_step_info **infos) {
  int64_t count = 0;
  for (int64_t i = 0; i < self->kernel_steps.count; i++) {
    const draft_step *step = self->kernel_steps.items[i];
    const bool is_guarded = step->block_count > REPLACEMENT_BLOCK;
    if (is_guarded) step = step->blocks[REPLACEMENT_BLOCK].first;
    for (; step; step = is_guarded ? step->next : NULL, count++) {
      if (infos) infos[count] = step->info;
    }
  }
  return count;
}

od_status draft_emit(const draft *self, plan *out_plan) {
  out_plan->dispatcher = self->dispatcher;
  out_plan->stream = self->stream;
  out_plan->flags = self->flags;
  out_plan->has_control_flow = self->steps.count > self->kernel_steps.count;
  OD_TRY(emit_slots(self, out_plan));
  out_plan->kernel_step_count = list_kernel_steps(self, NULL);
  out_plan->kernel_steps =
      ARENA_NEW(&out_plan->memory, const od_step_info *, out_plan->kernel_step_count);
  if (!out_plan->kernel_steps) return od_out_of_memory();
  list_kernel_steps(self, out_plan->kernel_steps);
  for (int64_t i = 0; i < self->routines.count; i++) {
    const draft_routine *routine = self->routines.items[i];
    OD_TRY(emit_block(out_plan, &routine->block, &routine->emitted->block));
  }
  return emit_block(out_plan, &self->main, &out_plan->main);
}
