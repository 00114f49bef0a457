// The inside of an executor, for the steps that it runs.
#ifndef CORE_EXECUTOR_RUN_STATE_H_
#define CORE_EXECUTOR_RUN_STATE_H_

#include "core/device/stream.h"
#include "core/dispatch/call.h"
#include "core/executor/executor.h"

// A step whose block is running. Frames lie on the heap, so that recursion in a model needs no more
// of the thread's stack than any other run does.
typedef struct run_frame {
  const plan_step *step;
  const plan_step *outer_end;  // Of the block that holds the step.
  od_tensor **saved_slots;     // For a call: what the routine's slots held before.
} run_frame;

// A run's device work, recorded for one set of the feeds' shapes. All zeros never records.
typedef struct replay {
  uint64_t shapes;    // A hash of the latest run's.
  uint64_t repeats;   // How many runs in a row before the latest had those shapes.
  uint64_t patience;  // The repeats after which a run is recorded.
  void *graph;
  od_tensor **tensors;  // The graph's own feeds, and then its fetches.
  held_memory memory;
} replay;

struct executor {
  call_options options;  // First, so that its `move_input` can find the executor.
  const plan *plan;
  run_watch watch;
  od_tensor **tensors;  // By slot. Constants are borrowed from the plan.
  // By slot: a copy that a step needed on another device, or contiguous. It is made once for all
  // the steps that need it there.
  od_tensor **device_copies;
  // Copies that were replaced by a copy on another stream while the running step may still read
  // them.
  arena replaced_copies;
  bool has_made_copies;  // In this run.

  // These five describe the kernel step that is running.
  const plan_step *step;
  int64_t step_start_ns;
  int64_t taken_input;
  const od_tensor **arguments;
  od_tensor **results;

  bool device_has_work;  // This run has queued work that it has not waited for.
  bool loop_is_over;  // Set by a step of the innermost loop's own block, and cleared by the loop.
  run_frame *frames;
  int64_t depth;
  int64_t frame_capacity;
  replay replay;
  recycler recycler;
  od_tensor *storage[];
};

static inline void release_slot(executor *self, int64_t slot) {
  if (self->tensors[slot]) recycler_release(&self->recycler, self->tensors[slot]);
  self->tensors[slot] = NULL;
  if (!self->device_copies[slot]) return;
  od_tensor_release(self->device_copies[slot]);
  self->device_copies[slot] = NULL;
}

static inline bool step_is_dead(const executor *self, const plan_step *step) {
  for (int64_t i = 0; step->may_be_dead && i < step->input_count; i++) {
    if (!self->tensors[step->inputs[i]] && step->inputs[i] != self->plan->absent_slot) return true;
  }
  return false;
}

// ---- steps.c

// The slot's tensor, contiguous and on `stream`, borrowed.
OD_MUST_USE od_status get_device_copy(executor *self, int64_t slot, od_stream *stream,
                                      const od_tensor **out_tensor);

// The `move_input` of the executor's call options.
OD_MUST_USE od_status move_step_input(const call_options *options, int64_t index, od_stream *stream,
                                      const od_tensor **out_tensor);

// Runs the plan's main block, and all that it leads to.
OD_MUST_USE od_status run_steps(executor *self);

// ---- replay.c

// Decides whether the executor's runs may be recorded.
void replay_init(executor *self);
void replay_discard(executor *self);

// As run_steps, but through a recorded graph once the shapes have repeated.
OD_MUST_USE od_status replay_steps(executor *self, const od_tensor *const *feeds);

// ---- control_steps.c

// Starts any step that has no kernel, dead or not. If the step has a block to run, `*out_block` is
// set to it; otherwise the step is over.
OD_MUST_USE od_status start_control_step(executor *self, const plan_step *step,
                                         const plan_block **out_block);

// These two run as a frame is pushed and popped, even if its block failed.
OD_MUST_USE od_status open_frame(executor *self, run_frame *frame);
void close_frame(executor *self, run_frame *frame);

#endif  // CORE_EXECUTOR_RUN_STATE_H_
