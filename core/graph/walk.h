// A topological sort of what some operations depend on. It does not recurse.
#ifndef CORE_GRAPH_WALK_H_
#define CORE_GRAPH_WALK_H_

#include "core/graph/graph.h"

enum { CONTROL_EDGE = -1 };

// Whether `consumer` needs `source`. For a control edge, the source's index is CONTROL_EDGE.
typedef bool (*walk_filter)(void *user_data, const od_operation *consumer, od_output source);

typedef struct graph_walk {
  walk_filter follows;
  // Optional. Operations that `consumer` needs without an edge from them; or null.
  const pointer_list *(*also_needs)(void *user_data, const od_operation *consumer);
  void *user_data;
  uint64_t stamp;
  pointer_list order;            // Each operation comes after all that it needs.
  const od_operation *on_cycle;  // An operation on a cycle, if the walk met one.
} graph_walk;

graph_walk walk_begin(od_graph *graph, walk_filter follows, void *user_data);

// Adds `root` and what it needs, unless the walk has them already.
OD_MUST_USE od_status walk_add(graph_walk *walk, od_operation *root);

// Fails if the walk met a cycle.
OD_MUST_USE od_status walk_check(const graph_walk *walk);

void walk_free(graph_walk *walk);

#endif  // CORE_GRAPH_WALK_H_
