// The inside of an executor, for the steps that it runs.
#ifndef CORE_SESSION_RUN_STATE_H_
#define CORE_SESSION_RUN_STATE_H_

#include "core/dispatch/run_watch.h"
#include "core/session/executor.h"
#include "core/tensor/recycler.h"

struct executor {
  const plan *plan;
  run_watch watch;
  od_tensor **tensors;  // By slot. Constants are borrowed from the plan.
  od_tensor **mirrors;  // By slot: a copy that a step needed elsewhere, or contiguous.
  const od_tensor **arguments;
  od_tensor **results;
  arena displaced;       // Mirrors that gave way to another, while a step may still have read them.
  bool device_has_work;  // That this run queued and has not waited for.
  bool loop_is_over;  // Set by a step of the innermost loop's own block, and cleared by the loop.
  int64_t depth;
  recycler recycler;
  od_tensor *storage[];
};

static inline void release_slot(executor *self, int64_t slot) {
  if (self->tensors[slot]) recycler_release(&self->recycler, self->tensors[slot]);
  self->tensors[slot] = NULL;
  if (!self->mirrors[slot]) return;
  od_tensor_release(self->mirrors[slot]);
  self->mirrors[slot] = NULL;
}

static inline bool step_is_dead(const executor *self, const plan_step *step) {
  for (int64_t i = 0; step->may_be_dead && i < step->input_count; i++) {
    if (!self->tensors[step->input_slots[i]]) return true;
  }
  return false;
}

// The slot's tensor, contiguous and on `stream`. It is copied once for all the steps that need it.
OD_MUST_USE od_status mirror(executor *self, int64_t slot, od_stream *stream,
                             const od_tensor **out_tensor);

// Runs a block of `owner`, or of the routine that it calls.
OD_MUST_USE od_status run_block(executor *self, const plan_step *owner, const plan_block *block);

// Runs any step that has no kernel, dead or not.
OD_MUST_USE od_status run_control_step(executor *self, const plan_step *step);

#endif  // CORE_SESSION_RUN_STATE_H_
