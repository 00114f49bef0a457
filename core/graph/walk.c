#include "core/graph/walk.h"

// An operation's `visit` equals the walk's stamp while the walk is inside it, and the stamp plus
// one once it is finished.
graph_walk walk_begin(od_graph *graph, walk_filter follows, void *user_data) {
  graph->last_visit += 2;
  return (graph_walk){.follows = follows, .user_data = user_data, .stamp = graph->last_visit};
}

static od_status push_if_needed(graph_walk *walk, pointer_list *stack, od_operation *consumer,
                                od_output source) {
  if (!source.operation || source.operation->visit > walk->stamp ||
      !walk->follows(walk->user_data, consumer, source)) {
    return OD_OK;
  }
  if (source.operation->visit < walk->stamp) return list_push(stack, source.operation);
  walk->on_cycle = source.operation;
  return OD_OK;
}

static od_status push_all(graph_walk *walk, pointer_list *stack, od_operation *consumer,
                          const pointer_list *earlier) {
  for (int64_t i = earlier ? earlier->count - 1 : -1; i >= 0; i--) {
    OD_TRY(push_if_needed(walk, stack, consumer, (od_output){earlier->items[i], CONTROL_EDGE}));
  }
  return OD_OK;
}

// Pushed in reverse, so that control inputs come first and then the inputs in order.
static od_status push_needs(graph_walk *walk, pointer_list *stack, od_operation *consumer) {
  for (int64_t i = consumer->input_count - 1; i >= 0; i--) {
    OD_TRY(push_if_needed(walk, stack, consumer, consumer->inputs[i].source));
  }
  OD_TRY(push_all(walk, stack, consumer, &consumer->control_inputs));
  return push_all(walk, stack, consumer,
                  walk->also_needs ? walk->also_needs(walk->user_data, consumer) : NULL);
}

od_status walk_add(graph_walk *walk, od_operation *root) {
  pointer_list stack = {0};
  od_status status = list_push(&stack, root);
  while (!status && stack.count) {
    od_operation *top = stack.items[stack.count - 1];
    if (top->visit < walk->stamp) {
      top->visit = walk->stamp;
      status = push_needs(walk, &stack, top);
      continue;
    }
    stack.count--;
    if (top->visit == walk->stamp) status = list_push(&walk->order, top);
    top->visit = walk->stamp + 1;
  }
  list_free(&stack);
  return status;
}

od_status walk_check(const graph_walk *walk) {
  if (!walk->on_cycle) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT, "the graph has a cycle through node '%s'",
                   walk->on_cycle->name);
}

void walk_free(graph_walk *walk) { list_free(&walk->order); }
