// A plan: the steps of a session in the order that they run, and the slots that hold their tensors.
// It is immutable once made.
#ifndef CORE_SESSION_PLAN_H_
#define CORE_SESSION_PLAN_H_

#include "core/dispatch/kernel.h"
#include "opdock/session.h"

// A tensor of the plan: a feed, a constant, or an output of a step.
typedef struct plan_value {
  int64_t slot;
  od_tensor_spec spec;  // `value` is a constant's, on the host.
  const char *producer;
  int64_t index;
  od_stream *home;            // Where it is expected to be made.
  const od_tensor *constant;  // A constant that runs read, at its home; or null.

  // For planning only.
  struct plan_value *uploaded;  // The same constant, on the session's device.
  bool is_small_and_on_host;    // It needs nothing but shapes, constants and shape-sized feeds.
  bool is_from_shapes;          // The same, without the feeds.
  bool is_wanted_on_host;
  bool is_read_later;
  int64_t uses_in_step;
} plan_value;

typedef struct plan_step {
  const kernel *kernel;
  int64_t *input_slots;
  bool *is_last_use;
  int64_t first_output_slot;  // Its outputs are in consecutive slots.
  int64_t *dead_slots;        // Those to release after the step.
  int64_t dead_count;
  od_step_info info;

  // For planning only.
  bound_node node;
  plan_value **inputs;
} plan_step;

typedef struct plan {
  od_context *context;
  od_stream *stream;
  uint32_t flags;
  arena memory;
  pointer_list values;  // By slot. The feeds come first.
  pointer_list steps;
  int64_t feed_count;
  plan_value **fetches;
  od_step_input *fetch_sources;
  int64_t fetch_count;
  int64_t most_inputs;  // Of one step.
} plan;

// Prunes the graph, and binds, infers and folds what is left. `self` has its context, stream and
// flags, and is otherwise zeros.
OD_MUST_USE od_status plan_build(plan *self, od_graph *graph, const od_session_options *options);

// Then: chooses each step's device and kernel, uploads constants, and finds when tensors die.
OD_MUST_USE od_status plan_place(plan *self);

// A value in the next slot, with nothing known of it.
OD_MUST_USE od_status plan_add_value(plan *self, const char *producer, int64_t index,
                                     plan_value **out_value);

// Makes the plan own a constant that has been borrowed so far.
OD_MUST_USE od_status plan_keep_constant(plan *self, plan_value *value);

// The error for a feed that is given something else than its spec allows.
__attribute__((returns_nonnull)) OD_MUST_USE od_status plan_feed_mismatch(const plan_value *feed,
                                                                          od_dtype dtype,
                                                                          od_shape shape);

static inline plan_value *plan_value_at(const plan *self, int64_t slot) {
  return self->values.items[slot];
}

#endif  // CORE_SESSION_PLAN_H_
