// A plan: all that the executor sees of a session. Its steps lie in blocks that run in order, and
// pass tensors through numbered slots. It is immutable.
//
// A tensor on a branch of a Switch that was not taken is dead: its slot is null. A step with a dead
// input does not run, and so its outputs are dead too.
#ifndef CORE_PLANNER_PLAN_H_
#define CORE_PLANNER_PLAN_H_

#include "core/dispatch/kernel.h"
#include "opdock/session.h"

typedef enum step_kind {
  // Runs a kernel. A fused step keeps its unfused steps in its one block. They run when the fused
  // kernel declines a call. A guarded replacement has a second block, which runs otherwise: its own
  // kernel only checks the shapes.
  STEP_KERNEL,
  STEP_FORWARD,  // Passes each argument to the output of the same index.
  STEP_RETURN,   // Forwards the results of a function. A dead result is an error.
  STEP_SWITCH,
  STEP_MERGE,   // It has its second output, the index, only if something reads that.
  STEP_BRANCH,  // Runs its only block, or the block that its argument chooses.
  STEP_LOOP,    // Forwards its arguments, and then repeats its block until a step there ends the
                // loop.
  STEP_TEST,    // If its last argument is false, forwards the others and ends the loop.
  STEP_CARRY,   // Forwards the arguments that are not dead, and ends the loop if all are dead.
  STEP_CALL     // Runs a routine.
} step_kind;

enum { REPLACEMENT_BLOCK = 1 };

typedef struct plan_step plan_step;

typedef struct plan_block {
  const plan_step *begin;
  const plan_step *end;
} plan_block;

// A function that is planned once and called, rather than inlined into each caller.
typedef struct plan_routine {
  plan_block block;
  // A call saves these slots, so that it can recurse. The arguments come first, then the results.
  int64_t first_slot;
  int64_t slot_count;
} plan_routine;

struct plan_step {
  step_kind kind;
  bool may_be_dead;
  bool chooses_by_index;  // Of a branch. Otherwise true chooses block 0, and false block 1.
  const kernel *kernel;
  // The slots of the arguments, and then of the guards, which only decide whether the step is dead.
  const int64_t *inputs;
  const bool *is_last_use;  // For each input.
  int64_t argument_count;
  int64_t input_count;
  const int64_t *outputs;
  int64_t output_count;
  const int64_t *released;  // The slots that are emptied after the step.
  int64_t released_count;
  const plan_block *blocks;
  int64_t block_count;
  const plan_routine *routine;
  const od_step_info *info;
};

typedef struct plan_slot {
  const od_tensor *constant;  // Or null.
  const char *producer;       // The operation and the output that it stands for.
  int64_t index;
} plan_slot;

// All zeros is empty.
typedef struct plan {
  const dispatcher *dispatcher;
  od_stream *stream;
  uint32_t flags;  // The session's.
  arena memory;    // Holds all of this, the kernels and the constants included.
  plan_block main;
  bool has_control_flow;
  int64_t widest_step;  // In inputs or outputs.
  const plan_slot *slots;
  int64_t slot_count;
  int64_t absent_slot;  // It is always null, and is read for an optional input that is left out.
  const od_tensor_spec *feeds;  // What each must be. Feed i has slot i.
  int64_t feed_count;
  const int64_t *fetches;  // Their slots.
  const od_step_input *fetch_sources;
  int64_t fetch_count;
  const od_step_info **kernel_steps;  // For hosts that inspect the session.
  int64_t kernel_step_count;
} plan;

// The error for a feed that is given another dtype or shape than `spec` allows.
__attribute__((returns_nonnull)) OD_MUST_USE od_status feed_mismatch(const char *producer,
                                                                     int64_t index,
                                                                     const od_tensor_spec *spec,
                                                                     od_dtype dtype,
                                                                     od_shape shape);

// Names the step in an error, which it consumes. Success passes through.
static inline od_status step_error(const od_step_info *step, od_status status) {
  return status ? node_error(step->name, step->op, status) : OD_OK;
}

#endif  // CORE_PLANNER_PLAN_H_
