// Dtypes, shapes and small constants of a graph's tensors, worked out on demand and remembered.
#ifndef CORE_GRAPH_INFER_H_
#define CORE_GRAPH_INFER_H_

#include "core/graph/graph.h"

// Fills in the operation's `outputs`. It is an error if the operation's own op has no definition.
// If an earlier operation's op has none, that operation's outputs are unknown.
OD_MUST_USE od_status infer_operation(od_operation *operation);

// Fails if the input is not connected to any output, unless the op has optional inputs. Then
// binding checks that this is one of them.
OD_MUST_USE od_status require_connected(const edge *input, const op *definition);

#endif  // CORE_GRAPH_INFER_H_
