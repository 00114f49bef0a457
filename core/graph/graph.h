// The core's side of a graph.
#ifndef CORE_GRAPH_GRAPH_H_
#define CORE_GRAPH_GRAPH_H_

#include "core/dispatch/dispatcher.h"
#include "opdock/graph.h"

typedef struct edge {
  od_output source;  // Its operation is null until the edge is connected.
  od_input target;
} edge;

struct od_operation {
  od_graph *graph;
  int64_t index;
  const char *name;
  const char *op_name;
  od_attr *attrs;
  int64_t attr_count;
  edge *inputs;
  int64_t input_count;
  pointer_list consumers;  // Of edge.
  pointer_list control_inputs;
  pointer_list control_outputs;
  bool was_checked;
  arena memory;  // Holds all of this.

  uint64_t visit;  // A mark for graph_walk.
  // What has been inferred, if `inferred_at` is the graph's `revision`. A count of -1 means that
  // the op has no definition.
  uint64_t inferred_at;
  const od_tensor_spec *outputs;
  int64_t output_count;
};

struct od_graph {
  dispatcher *dispatcher;
  pointer_list operations;
  name_map by_name;
  uint64_t last_visit;
  uint64_t revision;  // Changes when an edge is rewired.
  arena inferred;
  od_store *store;
  pointer_list functions;  // Of od_function.
  name_map functions_by_name;
  arena function_memory;
  bool is_body;  // It is the body of a function, which another graph owns.
};

// As od_graph_create.
OD_MUST_USE od_status graph_create(dispatcher *source, od_graph **out_graph);

void library_free(od_graph *graph);

// An edge from a NextIteration closes a loop: its reader takes the previous iteration's value.
static inline bool is_back_edge(od_output source) {
  return source.operation && strcmp(source.operation->op_name, "NextIteration") == 0;
}

// Fails unless the operation belongs to the graph and the index could be one of an output.
OD_MUST_USE od_status graph_check_output(const od_graph *graph, od_output output);

// The error for an index that is past the operation's last output.
__attribute__((returns_nonnull)) OD_MUST_USE od_status no_such_output(od_output output,
                                                                      int64_t output_count);

static inline od_status operation_error(const od_operation *operation, od_status status) {
  return status ? node_error(operation->name, operation->op_name, status) : OD_OK;
}

#endif  // CORE_GRAPH_GRAPH_H_
