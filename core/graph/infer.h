// Dtypes, shapes and small constants of a graph's tensors, worked out on demand and remembered.
#ifndef CORE_GRAPH_INFER_H_
#define CORE_GRAPH_INFER_H_

#include "core/graph/graph.h"

// Fills in the operation's `outputs`. Where something before it has no definition, nothing is
// known of that one's outputs; if it has none itself, that is an error.
OD_MUST_USE od_status infer_operation(od_operation *operation);

// Fails if the input has not been joined to anything.
OD_MUST_USE od_status require_joined(const edge *input);

#endif  // CORE_GRAPH_INFER_H_
