// The steps that have no kernel. They move tensors from slot to slot, wherever those are, and only
// a condition is ever copied to the host.
#include "core/executor/run_state.h"
#include "core/planner/selector.h"

// Gives a reference to an argument. At the argument's last use it takes the slot's own reference,
// so that a later kernel can still overwrite the tensor.
static inline od_tensor *take(executor *self, const plan_step *step, int64_t index) {
  od_tensor **slot = &self->tensors[step->inputs[index]];
  od_tensor *tensor = *slot;
  if (!step->is_last_use[index]) return tensor ? od_tensor_retain(tensor) : NULL;
  *slot = NULL;
  return tensor;
}

static inline void put(executor *self, int64_t slot, const od_tensor *tensor) {
  release_slot(self, slot);
  self->tensors[slot] = (od_tensor *)tensor;
}

// Passes the arguments to the outputs, and says whether any is not dead. It takes them all first,
// because the outputs of a loop's last step may be among its arguments.
static bool forward(executor *self, const plan_step *step) {
  bool has_value = false;
  for (int64_t i = 0; i < step->output_count; i++) self->arguments[i] = take(self, step, i);
  for (int64_t i = 0; i < step->output_count; i++) {
    put(self, step->outputs[i], self->arguments[i]);
    has_value |= self->arguments[i] != NULL;
  }
  return has_value;
}

// Gives the condition, which is the last argument. A scalar is copied to the host; of any other
// tensor, only the size matters.
static od_status read_selector(executor *self, const plan_step *step,
                               const od_tensor **out_tensor) {
  const int64_t slot = step->inputs[step->argument_count - 1];
  *out_tensor = self->tensors[slot];
  return (*out_tensor)->stream && !(*out_tensor)->rank
             ? get_device_copy(self, slot, NULL, out_tensor)
             : OD_OK;
}

static od_status predicate_error(const plan_step *step, const od_tensor *predicate) {
  return step_error(step->info,
                    od_errorf(OD_INVALID_ARGUMENT, "pred must be a scalar, but has shape %s",
                              od_shape_format(od_tensor_shape(predicate)).text));
}

static od_status run_switch(executor *self, const plan_step *step) {
  const od_tensor *predicate;
  OD_TRY(read_selector(self, step, &predicate));
  if (predicate->rank) return predicate_error(step, predicate);
  const bool truth = *(const uint8_t *)predicate->data;
  put(self, step->outputs[truth], take(self, step, 0));
  return OD_OK;
}

static od_status run_merge(executor *self, const plan_step *step) {
  int32_t index = 0;
  while (index < step->argument_count && !self->tensors[step->inputs[index]]) index++;
  if (index == step->argument_count) return OD_OK;
  put(self, step->outputs[0], take(self, step, index));
  if (step->output_count == 1) return OD_OK;
  return od_tensor_from_data(OD_INT32, od_shape_of(0, NULL), &index,
                             &self->tensors[step->outputs[1]]);
}

static od_status choose_branch(executor *self, const plan_step *step,
                               const plan_block **out_block) {
  int64_t chosen = 0;
  if (step->argument_count) {
    const od_tensor *selector;
    OD_TRY(read_selector(self, step, &selector));
    OD_TRY(step_error(
        step->info, selector_choose(selector, step->chooses_by_index, step->block_count, &chosen)));
  }
  *out_block = &step->blocks[chosen];
  return OD_OK;
}

static od_status run_test(executor *self, const plan_step *step) {
  const od_tensor *condition;
  bool truth;
  OD_TRY(read_selector(self, step, &condition));
  OD_TRY(step_error(step->info, selector_truth(condition, &truth)));
  if (!truth) forward(self, step);
  self->loop_is_over = !truth;
  return OD_OK;
}

// Exchanges the contents of the routine's slots with `saved`. Constants stay where they are.
static void swap_slots(executor *self, const plan_routine *routine, od_tensor **saved) {
  for (int64_t i = 0; i < routine->slot_count; i++) {
    const int64_t slot = routine->first_slot + i;
    if (self->plan->slots[slot].constant) continue;
    od_tensor *tensor = self->tensors[slot];
    self->tensors[slot] = NULL;
    put(self, slot, saved[i]);
    saved[i] = tensor;
  }
}

od_status open_frame(executor *self, run_frame *frame) {
  const plan_step *step = frame->step;
  if (step->kind == STEP_LOOP) forward(self, step);
  if (step->kind != STEP_CALL) return OD_OK;
  frame->saved_slots = calloc((size_t)step->routine->slot_count + 1, sizeof(od_tensor *));
  if (!frame->saved_slots) return od_out_of_memory();
  for (int64_t i = 0; i < step->argument_count; i++) frame->saved_slots[i] = take(self, step, i);
  swap_slots(self, step->routine, frame->saved_slots);
  return OD_OK;
}

static void return_from_call(executor *self, const plan_step *step, od_tensor **saved) {
  swap_slots(self, step->routine, saved);
  for (int64_t i = 0; i < step->routine->slot_count; i++) {
    const int64_t output = i - step->argument_count;
    if (output >= 0 && output < step->output_count) {
      put(self, step->outputs[output], saved[i]);
    } else {
      recycler_release(&self->recycler, saved[i]);
    }
  }
  free(saved);
}

void close_frame(executor *self, run_frame *frame) {
  const plan_step *step = frame->step;
  if (step->kind == STEP_CALL) return_from_call(self, step, frame->saved_slots);
  if (step->kind != STEP_LOOP) return;
  self->loop_is_over = false;
  // These are the variables that a While's body would have read.
  for (int64_t i = 0; i < step->output_count; i++) release_slot(self, step->outputs[i]);
}

od_status start_control_step(executor *self, const plan_step *step, const plan_block **out_block) {
  if (step->kind == STEP_MERGE) return run_merge(self, step);
  if (step->kind == STEP_CARRY) {
    self->loop_is_over = !forward(self, step);
    return OD_OK;
  }
  if (step_is_dead(self, step)) {
    if (step->kind != STEP_RETURN && step->kind != STEP_TEST) return OD_OK;
    return step_error(step->info,
                      od_errorf(OD_INVALID_ARGUMENT,
                                "a result of its function is on a branch that was not taken"));
  }
  switch (step->kind) {
    case STEP_SWITCH:
      return run_switch(self, step);
    case STEP_BRANCH:
      return choose_branch(self, step, out_block);
    case STEP_LOOP:
      *out_block = step->blocks;
      return OD_OK;
    case STEP_TEST:
      return run_test(self, step);
    case STEP_CALL:
      *out_block = &step->routine->block;
      return OD_OK;
    default:
      forward(self, step);
      return OD_OK;
  }
}
