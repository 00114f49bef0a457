// Constant folding: running a node on the CPU before any run, when all that it reads is known.
#ifndef CORE_GRAPH_FOLD_H_
#define CORE_GRAPH_FOLD_H_

#include "core/base/limits.h"
#include "core/dispatch/dispatcher.h"
#include "opdock/store.h"

typedef enum fold_extent {
  FOLD_NOTHING,           // Only a Const has a value.
  FOLD_SHAPE_ARITHMETIC,  // Shape-sized integers and booleans.
  FOLD_VIEWS,             // Also what a kernel for any device gives, which is usually a view.
  FOLD_EVERYTHING         // All, unless the result would be much larger than the inputs.
} fold_extent;

// Whether a node with these inputs has a chance of being folded.
bool fold_is_possible(const op *definition, const od_tensor_spec *inputs, int64_t input_count,
                      od_store *store);

// Gives a spec for each of the node's outputs, in `memory`. Either all have read-only values or
// none has. If the kernel fails, nothing is folded, so that the error comes from the run.
OD_MUST_USE od_status fold_outputs(dispatcher *source, arena *memory, const bound_node *bound,
                                   fold_extent extent, od_tensor_spec **out_specs);

#endif  // CORE_GRAPH_FOLD_H_
