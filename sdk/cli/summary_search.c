#include "sdk/cli/summary_search.h"

#include "opdock/inspect.h"
#include "sdk/cli/text.h"

typedef struct node_facts {
  od_operation *operation;
  const od_operation *obstacle;  // An input that is not fed, or an op that is not defined.
  int64_t depth;                 // How many loops and branches it is in.
  int64_t next_edge;             // The next edge that the walk follows.
  bool is_visited;
  bool is_chosen;
} node_facts;

typedef struct search {
  od_graph *graph;
  const tensor_list *feeds;
  int64_t count;
  node_facts *facts;   // In the graph's order.
  node_facts **order;  // Producers first, but for the edges that close loops.
  int64_t ordered;
  node_facts **stack;
} search;

// Ops that opdock lacks, such as ImageSummary, are included, so that the user is told why they are
// missing.
static bool makes_summary(const od_operation *operation) {
  static const char *const ops[] = {"ScalarSummary",   "HistogramSummary", "TensorSummary",
                                    "TensorSummaryV2", "ImageSummary",     "AudioSummary",
                                    "AudioSummaryV2"};
  for (size_t i = 0; i < sizeof ops / sizeof *ops; i++) {
    if (is_op(operation, ops[i])) return true;
  }
  return false;
}

static node_facts *facts_of(const search *self, const od_operation *operation) {
  return operation ? &self->facts[od_operation_index(operation)] : NULL;
}

static bool is_fed(const search *self, od_output output) {
  for (int64_t i = 0; i < self->feeds->count; i++) {
    const od_output feed = self->feeds->items[i];
    if (feed.operation == output.operation && feed.index == output.index) return true;
  }
  return false;
}

static int64_t edge_count(const od_operation *operation) {
  return od_operation_input_count(operation) + od_operation_control_input_count(operation);
}

// What an input or control input needs; null if it is fed.
static node_facts *edge_source(const search *self, od_operation *operation, int64_t edge) {
  const int64_t input_count = od_operation_input_count(operation);
  const od_output source =
      edge < input_count
          ? od_input_producer((od_input){operation, edge})
          : (od_output){od_operation_control_input(operation, edge - input_count), 0};
  return is_fed(self, source) ? NULL : facts_of(self, source.operation);
}

static void order_from(search *self, node_facts *start) {
  int64_t height = 0;
  if (!start->is_visited) self->stack[height++] = start;
  start->is_visited = true;
  while (height) {
    node_facts *top = self->stack[height - 1];
    if (top->next_edge == edge_count(top->operation)) {
      self->order[self->ordered++] = self->stack[--height];
      continue;
    }
    node_facts *source = edge_source(self, top->operation, top->next_edge++);
    // The walk starts from every operation in turn, so it need not follow the edge that closes a
    // loop.
    if (!source || source->is_visited || is_op(source->operation, "NextIteration")) continue;
    source->is_visited = true;
    self->stack[height++] = source;
  }
}

// A loop's values pass an Enter and a Switch on their way in, and one Exit on their way out.
static void find_depth(const search *self, node_facts *facts) {
  od_operation *operation = facts->operation;
  int64_t change = is_op(operation, "Enter") || is_op(operation, "Switch");
  if (is_op(operation, "Merge")) change = -1;
  if (is_op(operation, "Exit")) change = -2;
  for (int64_t edge = 0; edge < edge_count(operation); edge++) {
    const node_facts *source = edge_source(self, operation, edge);
    if (source && is_op(source->operation, "NextIteration")) {
      change = 0;
    } else if (source && source->depth > facts->depth) {
      facts->depth = source->depth;
    }
  }
  facts->depth += change;
}

static bool is_obstacle(const search *self, const od_operation *operation) {
  if (is_op(operation, "Placeholder")) return true;
  const od_schema *schema;
  od_status undefined =
      od_context_find_op(od_graph_context(self->graph), od_operation_op(operation), &schema);
  const bool is_undefined = undefined;
  od_status_free(undefined);
  return is_undefined;
}

// Returns whether it found a new obstacle. One in a loop's body needs another pass to reach the
// loop's exits.
static bool spread_obstacles(const search *self) {
  bool has_spread = false;
  for (int64_t i = 0; i < self->ordered; i++) {
    node_facts *facts = self->order[i];
    for (int64_t edge = 0; !facts->obstacle && edge < edge_count(facts->operation); edge++) {
      const node_facts *source = edge_source(self, facts->operation, edge);
      if (source) facts->obstacle = source->obstacle;
      has_spread |= facts->obstacle != NULL;
    }
  }
  return has_spread;
}

static void survey(search *self) {
  for (int64_t i = 0; i < self->count; i++)
    self->facts[i].operation = od_graph_operation(self->graph, i);
  for (int64_t i = 0; i < self->count; i++) order_from(self, &self->facts[i]);
  for (int64_t i = 0; i < self->ordered; i++) {
    node_facts *facts = self->order[i];
    find_depth(self, facts);
    if (is_obstacle(self, facts->operation)) facts->obstacle = facts->operation;
  }
  while (spread_obstacles(self)) continue;
}

static void print_notice(FILE *out, const node_facts *facts) {
  fputs("opdock: not recording '", out);
  print_text(out, TEXT_LINE, od_operation_name(facts->operation));
  if (!facts->obstacle) {
    fputs("': it is inside a loop or a branch\n", out);
    return;
  }
  const bool is_input = is_op(facts->obstacle, "Placeholder");
  fputs(is_input ? "': it needs the input '" : "': no plugin provides '", out);
  print_text(out, TEXT_LINE,
             is_input ? od_operation_name(facts->obstacle) : od_operation_op(facts->obstacle));
  fputs("'\n", out);
}

static void choose(const search *self, od_output summary, tensor_list *fetches, FILE *notices) {
  node_facts *facts = facts_of(self, summary.operation);
  if (!facts || (facts->is_chosen && summary.index == 0)) return;
  facts->is_chosen |= summary.index == 0;
  if (is_fed(self, summary) || (!facts->obstacle && facts->depth <= 0)) {
    fetches->items[fetches->count++] = summary;
  } else {
    print_notice(notices, facts);
  }
}

// An input of a MergeSummary need not come straight from a summary op: it may be a branch's result,
// for example.
static void choose_parts(const search *self, od_operation *merge, tensor_list *fetches,
                         FILE *notices) {
  for (od_input input = {merge, 0}; input.index < od_operation_input_count(merge); input.index++) {
    od_output part = od_input_producer(input);
    for (int64_t steps = 0; steps < self->count && part.operation &&
                            is_op(part.operation, "Identity") && !is_fed(self, part);
         steps++) {
      part = od_input_producer((od_input){part.operation, 0});
    }
    if (part.operation && !is_op(part.operation, "MergeSummary"))
      choose(self, part, fetches, notices);
  }
}

static od_status choose_all(search *self, tensor_list *fetches, FILE *notices) {
  int64_t most = fetches->count + self->count + 1;
  for (int64_t i = 0; i < self->count; i++)
    most += od_operation_input_count(od_graph_operation(self->graph, i));
  od_output *items = realloc(fetches->items, (size_t)most * sizeof *items);
  if (!items) return od_out_of_memory();
  fetches->items = items;
  survey(self);
  for (int64_t i = 0; i < self->count; i++) {
    od_operation *operation = od_graph_operation(self->graph, i);
    if (makes_summary(operation)) choose(self, (od_output){operation, 0}, fetches, notices);
    if (is_op(operation, "MergeSummary")) choose_parts(self, operation, fetches, notices);
  }
  return OD_OK;
}

od_status add_summary_fetches(od_graph *graph, const tensor_list *feeds, tensor_list *fetches,
                              FILE *notices) {
  const int64_t count = od_graph_operation_count(graph);
  search self = {.graph = graph,
                 .feeds = feeds,
                 .count = count,
                 .facts = calloc((size_t)count + 1, sizeof *self.facts),
                 .order = calloc((size_t)count + 1, sizeof *self.order),
                 .stack = calloc((size_t)count + 1, sizeof *self.stack)};
  od_status status = self.facts && self.order && self.stack ? choose_all(&self, fetches, notices)
                                                            : od_out_of_memory();
  free(self.stack);
  free(self.order);
  free(self.facts);
  return status;
}
