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
  draft_block *block;  // The block to which steps are being added.
  int64_t inlined_operations;
} builder;

typedef struct fed_output {
  draft_value *value;
  struct fed_output *next;  // The next fed output of the same operation.
} fed_output;

typedef struct planned_operation {
  fed_output *feeds;
  draft_value **outputs;
  int64_t output_count;
  // A value that is dead when the operation is. Null if the operation is never dead, or has no
  // control outputs.
  draft_value *guard;
  draft_value *carried;  // For a NextIteration: the value that its Merge reads.
} planned_operation;

// The graph, or one copy of a function's body, while it is being planned. A function has one for
// each caller that it is inlined into.
typedef struct inlined_body {
  builder *builder;
  const schedule *schedule;
  const od_function *function;
  const struct inlined_body *caller;
  int64_t depth;
  uint64_t hash;               // A hash of the functions and the calls that lead to it.
  const char *prefix;          // Goes before the names of its operations.
  planned_operation *planned;  // By the operation's index.
  draft_block *loop_blocks;    // By the frame's index.
} inlined_body;

// One operation of an inlined body, while it is being planned.
typedef struct operation_site {
  inlined_body *body;
  const od_operation *operation;
  const op *definition;
  planned_operation *planned;
  const char *name;  // In the plan's memory.
  draft_value **inputs;
  pointer_list guards;  // The guards of its control inputs.
  bound_node node;
} operation_site;

// ---- needs.c

// Prunes the graph and each function that it calls, finds the ops' definitions, and orders the
// operations.
OD_MUST_USE od_status find_needs(builder *self, schedule *main, const od_session_options *options);

// ---- feeds.c

// Adds a value for each feed, and makes the graph's schedule, which leaves out what only a fed
// tensor needs.
OD_MUST_USE od_status add_feeds(inlined_body *main, const od_session_options *options,
                                schedule **out_schedule);

// Null if the tensor is not fed.
draft_value *fed_value(const inlined_body *self, od_output output);

// ---- snapshot.c

OD_MUST_USE od_status take_snapshot(builder *self, const schedule *main,
                                    const od_session_options *options, plan_source *out_source);

// ---- steps.c

// Adds a value to the current block, with the spec's dtype and shape.
OD_MUST_USE od_status add_value(builder *self, const char *producer, int64_t index,
                                od_tensor_spec spec, draft_value **out_value);

// Appends a step, with no outputs yet, to the current block. The step is dead if an argument or one
// of `guards` is. `guards` may be null. Errors in a run name the operation.
OD_MUST_USE od_status add_step(const operation_site *at, step_kind kind,
                               draft_value *const *arguments, int64_t count,
                               const pointer_list *guards, draft_step **out_step);

// Gives the step these outputs, which are in the draft's memory.
void set_step_outputs(draft_step *step, draft_value **outputs, int64_t count);

// Gives the operation new outputs, with the dtypes and shapes of its node.
OD_MUST_USE od_status add_outputs(const operation_site *at);

// Gives the operation's "gate": one value that is dead if any of its inputs or guards is. Null if
// none of them can be dead.
OD_MUST_USE od_status gate_of(const operation_site *at, draft_value **out_gate);

// Replaces the constant `*value` by a copy that counts as dead when `gate` is. A null `gate` means
// never.
OD_MUST_USE od_status guard_constant(builder *self, draft_value *gate, draft_value **value);

// Replaces `*value` by one that is also dead when a guard of the operation is.
OD_MUST_USE od_status pass_on(const operation_site *at, draft_value **value);

// Makes `*value` one that a run can read from its slot. The plan takes a reference to a constant. A
// constant that has a guard is replaced by a value whose slot is empty when it is dead.
OD_MUST_USE od_status materialize(const operation_site *at, draft_value **value);

// ---- operations.c

// Plans the frame's operations and inner loops, in the current block.
OD_MUST_USE od_status plan_frame(inlined_body *self, const frame *items);

// The value for a tensor that has been fed or planned.
OD_MUST_USE od_status find_value(const inlined_body *self, od_output output,
                                 draft_value **out_value);

// ---- dataflow.c: Switch, Merge, Enter, Exit and NextIteration.

OD_MUST_USE od_status plan_dataflow(operation_site *at);
OD_MUST_USE od_status plan_dataflow_loop(inlined_body *self, const frame *loop);

// The value that a Merge reads from this NextIteration.
OD_MUST_USE od_status carried_value(inlined_body *self, const od_operation *next,
                                    draft_value **out_value);

// ---- calls.c: the ops that name functions.

OD_MUST_USE od_status plan_function_op(operation_site *at);

// Plans the functions that are called rather than inlined.
OD_MUST_USE od_status plan_routines(builder *self);

#endif  // CORE_PLANNER_BUILDER_H_
