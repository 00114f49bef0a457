// Following tensors through a graph, and collecting the nodes of a pattern. A null node, which is
// one outside the view, is of no op.
#ifndef PLUGINS_STD_PATTERNS_MATCH_H_
#define PLUGINS_STD_PATTERNS_MATCH_H_

#include "opdock/fusion.h"
#include "opdock/sdk/dims.h"

enum { MOST_MATCHED_NODES = 32 };

// A copy of it keeps the state, for a search that may have to go back.
typedef struct match {
  od_fusion *fusion;
  od_node *nodes[MOST_MATCHED_NODES];
  int64_t count;
} match;

static inline match match_begin(od_fusion *fusion) { return (match){fusion, {fusion->anchor}, 1}; }

static inline bool is_op(const od_node *node, const char *op) {
  return node && strcmp(node->op, op) == 0;
}

static inline od_tensor_id input_of(const match *self, od_node *node, int64_t index) {
  return od_fusion_input(self->fusion, node, index);
}

static inline od_tensor_id output_of(const match *self, od_node *node) {
  return od_fusion_output(self->fusion, node, 0);
}

static inline od_node *source_of(const match *self, od_node *node, int64_t index) {
  return od_fusion_producer(self->fusion, input_of(self, node, index));
}

// The node that reads the output of `node`, if nothing else does; or null.
od_node *only_reader(const match *self, od_node *node);

// Any op that adds two tensors with NumPy's broadcasting.
bool is_addition(od_node *node);

// Whether the input is a constant of one element, which adds no axis to the node's result.
bool read_scalar(od_node *node, int64_t index, double *out_value);

// Adds the node, unless it is there. False if it is null, or there is no room.
bool match_take(match *self, od_node *node);

// The same, if the node is of this op.
static inline bool match_take_op(match *self, od_node *node, const char *op) {
  return is_op(node, op) && match_take(self, node);
}

// Whether nothing outside the match reads a tensor that it makes, other than that of `last`.
bool match_is_closed(const match *self, const od_node *last);

// These add to a replacement. The second adds an op that reads `*tensor` and a constant vector, and
// makes `*tensor` its output.
od_status add_constant(od_fusion *fusion, const od_tensor *value, od_tensor_id *out_tensor);
od_status add_with_vector(od_fusion *fusion, const char *op, const int64_t *values, int64_t count,
                          od_tensor_id *tensor);

#endif  // PLUGINS_STD_PATTERNS_MATCH_H_
