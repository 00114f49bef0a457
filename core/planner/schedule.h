// A schedule: which operations of a graph or a function are needed, and in what order, with those
// between an Enter and an Exit gathered into their loop.
#ifndef CORE_PLANNER_SCHEDULE_H_
#define CORE_PLANNER_SCHEDULE_H_

#include "core/graph/walk.h"

typedef struct frame frame;

// An operation, or else an inner loop.
typedef struct frame_item {
  const od_operation *operation;
  const frame *loop;
  struct frame_item *next;
} frame_item;

// The operations of one loop, or those outside every loop. An Enter runs in the outer frame, and
// an Exit in the inner one.
struct frame {
  const char *name;
  frame *parent;
  int64_t index;  // Among the schedule's loops.
  int64_t depth;
  pointer_list enters;
  frame_item *first;
  frame_item *last;
  bool is_listed;  // It is among its parent's items already.
};

typedef struct scheduled_operation {
  const op *definition;
  frame *runs_in;  // Null if the operation is not needed.
  frame *outputs_in;
  bool may_be_written;  // An operation may write one of its outputs, so it must not be folded.
} scheduled_operation;

typedef struct schedule {
  od_graph *graph;
  walk_filter is_needed;  // Optional. False for an edge that a feed cuts.
  void *user_data;
  scheduled_operation *operations;  // By the operation's index.
  pointer_list order;  // Each operation comes after all that it needs in the same iteration.
  frame root;
  pointer_list loops;
} schedule;

// The schedule lives in `memory`.
OD_MUST_USE od_status schedule_create(arena *memory, od_graph *graph, walk_filter is_needed,
                                      void *user_data, schedule **out_schedule);

// Fills `order` with what the outputs and the targets need.
OD_MUST_USE od_status schedule_prune(schedule *self, const od_output *outputs, int64_t output_count,
                                     od_operation *const *targets, int64_t target_count);

// For a session in which some operation writes an input. Orders the operations as they were added,
// as far as the edges allow, and marks those whose outputs may be written. If
// `are_results_written`, that is all of them.
OD_MUST_USE od_status schedule_for_writes(schedule *self, bool are_results_written);

// Sorts the operations into frames. Every operation of `order` must have its definition by then.
OD_MUST_USE od_status schedule_arrange(schedule *self, arena *memory);

// Fails if the tensor exists only inside a loop.
OD_MUST_USE od_status schedule_check_outside_loops(const schedule *self, od_output output);

#endif  // CORE_PLANNER_SCHEDULE_H_
