// Turns a graph into a plan.
#ifndef CORE_PLANNER_PLANNER_H_
#define CORE_PLANNER_PLANNER_H_

#include "core/planner/plan.h"

// All that is needed to make a session's plan again. Its holder frees the graph and the memory.
typedef struct plan_source {
  od_graph *graph;
  od_session_options options;
  arena memory;
} plan_source;

// `options->store` is not null. The three outputs start as zeros, and must be freed even if this
// fails. `out_op_entries` gets the op_entry of every op that the plan needs, folded or not.
// `out_source` may be null.
OD_MUST_USE od_status plan_create(od_graph *graph, const od_session_options *options,
                                  plan *out_plan, pointer_list *out_op_entries,
                                  plan_source *out_source);

#endif  // CORE_PLANNER_PLANNER_H_
