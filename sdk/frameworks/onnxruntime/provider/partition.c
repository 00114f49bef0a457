#include "sdk/frameworks/onnxruntime/provider/partition.h"

// A node's place in a union-find forest of connected sets.
typedef struct member {
  int64_t stage;
  int64_t parent;
  unsigned merits;  // Of a root: a bit for each merit that its set has.
} member;

static int64_t root_of(member *members, int64_t index) {
  while (members[index].parent != index)
    index = members[index].parent = members[members[index].parent].parent;
  return index;
}

// Negative if the node's input is not made in the graph.
static int64_t producer_of(const onnx_graph *graph, const onnx_node *node, int64_t input) {
  const onnx_value *value = node->inputs[input];
  return value && value->producer ? value->producer - graph->nodes : -1;
}

// Stages alternate: the even ones have accepted nodes, and the odd ones the others. A node joins
// the first stage of its kind that is not before any of its producers. So edges only lead forward,
// and each even stage is convex.
static void place(const onnx_graph *graph, member *members, int64_t index) {
  const onnx_node *node = &graph->nodes[index];
  member *self = &members[index];
  *self = (member){.parent = index, .merits = 1U << node->merit};
  for (int64_t i = 0; i < node->read_count; i++) {
    const int64_t producer = producer_of(graph, node, i);
    if (producer >= 0 && members[producer].stage > self->stage)
      self->stage = members[producer].stage;
  }
  self->stage += self->stage % 2 != (node->refusal != NULL);
  for (int64_t i = 0; i < node->read_count; i++) {
    const int64_t producer = producer_of(graph, node, i);
    if (producer < 0 || members[producer].stage != self->stage) continue;
    member *root = &members[root_of(members, producer)];
    self->merits |= root->merits;
    root->parent = index;
  }
}

static const char *objection(unsigned merits, bool is_whole_model) {
  if (merits & 1U << MERIT_REQUESTED) return NULL;
  if (merits & 1U << MERIT_SLOWER)
    return "its group multiplies dequantised tensors, which ONNX Runtime does faster on integers";
  if (merits & 1U << MERIT_FASTER || is_whole_model) return NULL;
  return "its group has no product, no convolution and no third party's kernel";
}

// Other ops that have a subgraph are functions. ONNX Runtime copies their subgraphs after they are
// partitioned, and cannot copy a compiled node.
static bool may_have_groups(const onnx_graph *graph) {
  const char *op = graph->parent_op;
  return !op || strcmp(op, "If") == 0 || strcmp(op, "Loop") == 0 || strcmp(op, "Scan") == 0;
}

od_status partition(onnx_graph *graph, bool takes_scraps, int64_t *out_end) {
  member *members = ARENA_NEW(&graph->values.memory, member, graph->node_count);
  if (!members) return od_out_of_memory();
  bool is_whole_model = !graph->parent_op;
  for (int64_t i = 0; i < graph->node_count; i++) {
    place(graph, members, i);
    is_whole_model &= !graph->nodes[i].refusal;
  }
  *out_end = 0;
  for (int64_t i = 0; i < graph->node_count; i++) {
    onnx_node *node = &graph->nodes[i];
    if (!node->refusal && !may_have_groups(graph))
      node->refusal = "it is in a function's attribute";
    if (!node->refusal && !takes_scraps)
      node->refusal = objection(members[root_of(members, i)].merits, is_whole_model);
    node->group = node->refusal ? -1 : members[i].stage / 2;
    if (node->group >= *out_end) *out_end = node->group + 1;
  }
  return OD_OK;
}
