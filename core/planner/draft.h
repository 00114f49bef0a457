// A draft: the planner's working form of a plan, with all that its passes need to know. The last
// pass emits the plan, and the draft is then freed. plan.h explains steps, slots and dead tensors.
#ifndef CORE_PLANNER_DRAFT_H_
#define CORE_PLANNER_DRAFT_H_

#include "core/planner/planner.h"

typedef struct draft_step draft_step;

typedef struct draft_block {
  draft_step *first;
  draft_step *last;
  draft_step *open_step;  // For the lifetime pass: the step whose own blocks it is visiting.
} draft_block;

// A tensor of the plan: a feed, a constant, or an output of a step.
typedef struct draft_value {
  int64_t slot;
  od_tensor_spec spec;  // For a constant, `value` holds it, on the host.
  const char *producer;
  int64_t index;
  const od_tensor *constant;  // Set if runs read the constant, and so the plan must keep it.
  draft_block *block;         // The block whose steps release it. Inner blocks only read it.
  bool is_carried;            // It passes from one iteration of its block to the next.
  bool may_be_dead;
  struct draft_value *guard;  // A constant counts as dead when its guard is.
  // For a value that a replacement added: the result of that replacement.
  const struct draft_value *precedes;
  int64_t mark;  // Scratch space for a pass, which leaves it zero.

  // For placement.
  od_stream *expected_stream;    // Where it will probably be made.
  struct draft_value *uploaded;  // The same constant, on the session's device.
  bool is_small_and_on_host;     // It depends only on shapes, constants and shape-sized feeds.
  bool is_from_shapes;           // It depends only on shapes and constants.
  bool is_wanted_on_host;

  // For lifetimes.
  bool is_read_later;                 // Once that pass is over: whether anything reads it.
  struct draft_value *next_released;  // The next value that the same step releases.
} draft_value;

typedef struct draft_routine {
  const od_function *function;
  draft_block block;
  plan_routine *emitted;
} draft_routine;

// Its fields mean what those of plan_step do.
struct draft_step {
  step_kind kind;
  bool may_be_dead;
  bool chooses_by_index;
  draft_step *previous;
  draft_step *next;
  bound_node node;
  uint64_t body_hash;  // Tells apart nodes that have one name, in different inlined functions.
  const kernel *kernel;
  draft_value **inputs;
  bool *is_last_use;
  int64_t argument_count;
  int64_t input_count;
  draft_value **outputs;
  int64_t output_count;
  draft_value *released;  // The head of the list of values that it releases.
  draft_block *blocks;
  int64_t block_count;
  const draft_routine *routine;
  od_step_info *info;
};

typedef struct draft {
  dispatcher *dispatcher;
  od_stream *stream;
  od_store *store;
  uint32_t flags;
  arena memory;         // Holds the draft's own structs.
  arena *kept;          // The plan's memory, for names, shapes, nodes, kernels and constants.
  pointer_list values;  // By slot. The feeds come first.
  pointer_list steps;   // Of every block, in the order that they were planned.
  pointer_list kernel_steps;
  pointer_list routines;
  pointer_list *op_entries;
  bool has_writes;      // Some operation writes an input.
  draft_value *absent;  // Stands for every optional input that is left out. Null until one is.
  draft_block main;
  int64_t feed_count;
  draft_value **fetches;
  od_step_input *fetch_sources;
  int64_t fetch_count;
} draft;

// The passes that follow the building of the steps, in order.

// Lets ops replace groups of steps by other ops, and then lets kernels claim groups.
OD_MUST_USE od_status draft_fuse(draft *self);

// Chooses each step's device and kernel, and uploads constants.
OD_MUST_USE od_status draft_place(draft *self);

// Finds the step after which each tensor is released.
OD_MUST_USE od_status draft_lifetimes(draft *self);

// Fills in the plan whose memory `kept` is.
OD_MUST_USE od_status draft_emit(const draft *self, plan *out_plan);

// A value in the next slot, with nothing known of it.
OD_MUST_USE od_status draft_add_value(draft *self, const char *producer, int64_t index,
                                      draft_value **out_value);

// The value that stands for every optional input that is left out.
OD_MUST_USE od_status draft_absent_value(draft *self, draft_value **out_value);

static inline draft_value *draft_value_at(const draft *self, int64_t slot) {
  return self->values.items[slot];
}

#endif  // CORE_PLANNER_DRAFT_H_
