// What the parts of plan_build share.
#ifndef CORE_SESSION_BUILDER_H_
#define CORE_SESSION_BUILDER_H_

#include "core/session/outline.h"
#include "core/session/plan.h"

// A function that the session needs.
typedef struct needed_function {
  const od_function *function;
  outline *outline;
  plan_routine *routine;  // Null until a call needs one.
} needed_function;

typedef struct builder {
  plan *plan;
  od_graph *graph;
  arena temporary;
  name_map functions;  // Of needed_function.
  plan_block *block;   // Where steps go now.
  int64_t inlined_operations;
} builder;

typedef struct fed_output {
  plan_value *value;
  struct fed_output *next;  // Of the same operation.
} fed_output;

typedef struct planned_operation {
  fed_output *feeds;
  plan_value **outputs;
  int64_t output_count;
  plan_value *guard;    // Dead when the operation is. Null if it never is, or nothing waits for it.
  plan_value *carried;  // Of a NextIteration: what its Merge reads.
} planned_operation;

// One planning of an outline: that of the graph, or of a function in one caller.
typedef struct scope {
  builder *builder;
  const outline *outline;
  const od_function *function;
  const struct scope *caller;
  int64_t depth;
  const char *prefix;          // Of its operations' names.
  planned_operation *planned;  // By the operation's index.
  plan_block *loop_blocks;     // By the frame's index.
} scope;

// An operation that is being planned.
typedef struct use {
  scope *scope;
  const od_operation *operation;
  const op *definition;
  planned_operation *planned;
  const char *name;  // In the plan's memory.
  plan_value **inputs;
  pointer_list guards;  // From control inputs.
  bound_node node;
} use;

// ---- needs.c

// Prunes the graph and each function that it leads to, finds the ops, and arranges the outlines.
OD_MUST_USE od_status find_needs(builder *self, outline *main, const od_session_options *options);

// ---- feeds.c

// Adds the session's feeds, and makes the outline of the graph that they cut.
OD_MUST_USE od_status add_feeds(scope *main, const od_session_options *options,
                                outline **out_outline);

// Null if the tensor is not fed.
plan_value *fed_value(const scope *self, od_output output);

// ---- snapshot.c

OD_MUST_USE od_status take_snapshot(builder *self, const outline *main,
                                    const od_session_options *options, plan_source *out_source);

// ---- steps.c

// A value of the current block, with the spec's dtype and shape.
OD_MUST_USE od_status add_value(builder *self, const char *producer, int64_t index,
                                od_tensor_spec spec, plan_value **out_value);

// Appends a step, with no outputs yet, to the current block. It is dead when an argument is, or one
// of `guards`, which may be null. Errors in a run name the use.
OD_MUST_USE od_status add_step(const use *at, step_kind kind, plan_value *const *arguments,
                               int64_t count, const pointer_list *guards, plan_step **out_step);

// Gives the step these outputs, which are in the plan's memory.
void set_step_outputs(plan_step *step, plan_value **outputs, int64_t count);

// Gives the use new outputs, with the dtypes and shapes of its node.
OD_MUST_USE od_status add_outputs(const use *at);

// A value that is dead when an input or a guard of the use is; or null if none can be.
OD_MUST_USE od_status gate_of(const use *at, plan_value **out_gate);

// The same constant, but dead when `gate` is, unless that is null.
OD_MUST_USE od_status guard_constant(builder *self, plan_value *gate, plan_value **value);

// Replaces `*value` by one that is also dead when a guard of the use is.
OD_MUST_USE od_status pass_on(const use *at, plan_value **value);

// Makes the plan own a constant that has been borrowed so far, and replaces one that has a guard by
// a value whose own slot tells whether it is dead.
OD_MUST_USE od_status materialize(const use *at, plan_value **value);

// ---- operations.c

// Plans the frame's items in the current block.
OD_MUST_USE od_status plan_frame(scope *self, const frame *items);

// What stands for a tensor that has been fed or planned.
OD_MUST_USE od_status find_value(const scope *self, od_output output, plan_value **out_value);

// ---- dataflow.c: Switch, Merge, Enter, Exit and NextIteration.

OD_MUST_USE od_status plan_dataflow(use *at);
OD_MUST_USE od_status plan_dataflow_loop(scope *self, const frame *loop);

// What a Merge reads from the NextIteration.
OD_MUST_USE od_status carried_value(scope *self, const od_operation *next, plan_value **out_value);

// ---- calls.c: the ops that name functions.

OD_MUST_USE od_status plan_function_op(use *at);

// Plans the functions that are called rather than inlined.
OD_MUST_USE od_status plan_routines(builder *self);

#endif  // CORE_SESSION_BUILDER_H_
