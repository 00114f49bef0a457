// Finds the step after which each tensor can be released. Steps are visited in reverse, so the
// first reader that is met is the last to run.
#include "core/planner/draft.h"

// A value of an outer block that an inner block uses lives until the step which holds the inner
// block is over.
static void release_after(draft_block *block, draft_step *step, draft_value *value) {
  draft_step *releaser = value->block == block ? step : value->block->open_step;
  value->next_released = releaser->released;
  releaser->released = value;
}

static od_status visit_inputs(draft *self, draft_block *block, draft_step *step) {
  step->is_last_use = ARENA_NEW(self->kept, bool, step->input_count);
  if (!step->is_last_use) return od_out_of_memory();
  for (int64_t i = 0; i < step->input_count; i++) step->inputs[i]->mark++;
  for (int64_t i = 0; i < step->input_count; i++) {
    draft_value *input = step->inputs[i];
    if (!input->is_read_later && !input->constant) {
      // The last step of a While's body overwrites the carried values, so it need not release them.
      if (!(input->is_carried && input->block == block && step->kind == STEP_RETURN)) {
        release_after(block, step, input);
      }
      // A tensor that the step reads twice must not be overwritten through either argument.
      step->is_last_use[i] = input->mark == 1 && input->block == block;
    }
    input->is_read_later = true;
    input->mark = 0;
  }
  return OD_OK;
}

static od_status visit_block(draft *self, draft_block *block) {
  for (draft_step *step = block->last; step; step = step->previous) {
    const bool is_group = step->kind == STEP_KERNEL && step->block_count;
    for (int64_t i = 0; i < step->output_count; i++) {
      draft_value *output = step->outputs[i];
      if (output->is_read_later || output->is_carried) continue;
      release_after(block, step, output);
      // Every block of a branch, and a fused step's members, write this same output. It must be
      // released only once.
      output->is_read_later = output->block != block || is_group;
    }
    block->open_step = step;
    // A fused kernel and its members never both run, so the members' reads do not stop the fused
    // kernel from overwriting an input.
    if (is_group) OD_TRY(visit_inputs(self, block, step));
    for (int64_t i = 0; i < step->block_count; i++) OD_TRY(visit_block(self, &step->blocks[i]));
    if (!is_group) OD_TRY(visit_inputs(self, block, step));
  }
  return OD_OK;
}

od_status draft_lifetimes(draft *self) {
  for (int64_t i = 0; i < self->fetch_count; i++) self->fetches[i]->is_read_later = true;
  for (int64_t i = 0; i < self->routines.count; i++) {
    OD_TRY(visit_block(self, &((draft_routine *)self->routines.items[i])->block));
  }
  return visit_block(self, &self->main);
}
