// Constant folding: running a node on the CPU before any run, when all that it reads is known.
#ifndef CORE_GRAPH_FOLD_H_
#define CORE_GRAPH_FOLD_H_

#include "core/dispatch/dispatcher.h"
#include "opdock/store.h"

// A tensor of at most this many elements may well be a shape, or part of one.
enum { SHAPE_SIZED_COUNT = 64 };

typedef enum fold_extent {
  FOLD_NOTHING,           // Const alone has a value.
  FOLD_SHAPE_ARITHMETIC,  // Shape-sized integers and booleans.
  FOLD_VIEWS,             // Those, and what a kernel for any device gives.
  FOLD_EVERYTHING         // Unless the result would be much larger than the inputs.
} fold_extent;

// Whether a node with these inputs has a chance of being folded.
bool fold_is_possible(const op *definition, const od_tensor_spec *inputs, int64_t input_count,
                      od_store *store);

// A spec for each of the node's outputs, in `memory`: all with read-only values, or none. A kernel
// that fails is left to fail in a run, where the error belongs.
OD_MUST_USE od_status fold_outputs(dispatcher *source, arena *memory, const bound_node *bound,
                                   fold_extent extent, od_tensor_spec **out_specs);

#endif  // CORE_GRAPH_FOLD_H_
