// What the parts of the first pass share. That pass builds the steps of a draft from a graph.
#ifndef CORE_PLANNER_BUILDER_H_
#define CORE_PLANNER_BUILDER_H_

#include "core/planner/draft.h"
#include "core/planner/schedule.h"

// A function that the session needs.
typedef struct needed_function {
  const od_function *function;
  schedule *schedule;
  draft_routine *routine;  // Null until a call needs one.
} needed_function;

typedef struct builder {
  draft *draft;
  od_graph *graph;
  arena temporary;
  name_map functions;  // Of needed_function.
  draft_block *block;  // Where steps go now.
  int64_t inlined_operations;
} builder;

typedef struct fed_output {
  draft_value *value;
  struct fed_output *next;  // Of the same operation.
} fed_output;

typedef struct planned_operation {
  fed_output *feeds;
  draft_value **outputs;
  int64_t output_count;
  draft_value *guard;  // Dead when the operation is. Null if it never is, or nothing waits for it.
  draft_value *carried;  // Of a NextIteration: what its Merge reads.
} planned_operation;

// One planning of a schedule: that of the graph, or of a function in one caller.
typedef struct inlined_body {
  builder *builder;
  const schedule *schedule;
  const od_function *function;
  const struct inlined_body *caller;
  int64_t depth;
  uint64_t hash;               // Of the functions and the calls that lead to it.
  const char *prefix;          // Of its operations' names.
  planned_operation *planned;  // By the operation's index.
  draft_block *loop_blocks;    // By the frame's index.
} inlined_body;

// An operation that is being planned.
typedef struct operation_site {
  inlined_body *body;
  const od_operation *operation;
  const op *definition;
  planned_operation *planned;
  const char *name;  // In the plan's memory.
  draft_value **inputs;
  pointer_list guards;  // From control inputs.
  bound_node node;
} operation_site;

// ---- needs.c

// Prunes the graph and each function that it leads to, finds the ops, and arranges the schedules.
OD_MUST_USE od_status find_needs(builder *self, schedule *main, const od_session_options *options);

// ---- feeds.c

// Adds the session's feeds, and makes the schedule of the graph that they cut.
OD_MUST_USE od_status add_feeds(inlined_body *main, const od_session_options *options,
                                schedule **out_schedule);

// Null if the tensor is not fed.
draft_value *fed_value(const inlined_body *self, od_output output);

// ---- snapshot.c

OD_MUST_USE od_status take_snapshot(builder *self, const schedule *main,
                                    const od_session_options *options, plan_source *out_source);

// ---- steps.c

// A value of the current block, with the spec's dtype and shape.
OD_MUST_USE od_status add_value(builder *self, const char *producer, int64_t index,
                                od_tensor_spec spec, draft_value **out_value);

// Appends a step, with no outputs yet, to the current block. It is dead when an argument is, or one
// of `guards`, which may be null. Errors in a run name the operation.
OD_MUST_USE od_status add_step(const operation_site *at, step_kind kind,
                               draft_value *const *arguments, int64_t count,
                               const pointer_list *guards, draft_step **out_step);

// Gives the step these outputs, which are in the draft's memory.
void set_step_outputs(draft_step *step, draft_value **outputs, int64_t count);

// Gives the operation new outputs, with the dtypes and shapes of its node.
OD_MUST_USE od_status add_outputs(const operation_site *at);

// A value that is dead when an input or a guard of the operation is; or null if none can be.
OD_MUST_USE od_status gate_of(const operation_site *at, draft_value **out_gate);

// The same constant, but dead when `gate` is, unless that is null.
OD_MUST_USE od_status guard_constant(builder *self, draft_value *gate, draft_value **value);

// Replaces `*value` by one that is also dead when a guard of the operation is.
OD_MUST_USE od_status pass_on(const operation_site *at, draft_value **value);

// Makes the plan own a constant that has been borrowed so far, and replaces one that has a guard by
// a value whose own slot tells whether it is dead.
OD_MUST_USE od_status materialize(const operation_site *at, draft_value **value);

// ---- operations.c

// Plans the frame's items in the current block.
OD_MUST_USE od_status plan_frame(inlined_body *self, const frame *items);

// What stands for a tensor that has been fed or planned.
OD_MUST_USE od_status find_value(const inlined_body *self, od_output output,
                                 draft_value **out_value);

// ---- dataflow.c: Switch, Merge, Enter, Exit and NextIteration.

OD_MUST_USE od_status plan_dataflow(operation_site *at);
OD_MUST_USE od_status plan_dataflow_loop(inlined_body *self, const frame *loop);

// What a Merge reads from the NextIteration.
OD_MUST_USE od_status carried_value(inlined_body *self, const od_operation *next,
                                    draft_value **out_value);

// ---- calls.c: the ops that name functions.

OD_MUST_USE od_status plan_function_op(operation_site *at);

// Plans the functions that are called rather than inlined.
OD_MUST_USE od_status plan_routines(builder *self);

#endif  // CORE_PLANNER_BUILDER_H_
