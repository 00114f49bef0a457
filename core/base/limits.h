// The core's limits, each far above real use. None is part of the ABI.
#ifndef CORE_BASE_LIMITS_H_
#define CORE_BASE_LIMITS_H_

enum {
  MAX_RANK = 32,
  MAX_GRAPH_OPERATIONS = 1 << 22,  // Of one graph, or of one function.
  MAX_NODE_TENSORS = 1 << 20,      // The inputs of one node; and, separately, its outputs.
  MAX_NODE_ATTRS = 1024,
  MAX_ATTR_NESTING = 16,           // Of functions within a function attribute.
  MAX_SIGNATURE_ITEMS = 256,       // An op's inputs, its outputs, and its attributes, each.
  MAX_NAMED_SIZES = 64,            // In one signature.
  MAX_SIZE_TERMS = 64,             // In the expression for one size.
  MAX_FRAME_NESTING = 64,          // Of Enter within Enter.
  MAX_RUN_NESTING = 2048,          // Of the calls, branches and loops that a run is inside.
  MAX_STATEFUL_KERNELS = 1 << 20,  // The stateful kernels that one context keeps for calls by name.
  MAX_THREADS = 1024,
  MAX_MANIFEST_BYTES = 64 << 20
};

// A tensor with at most this many elements is "shape-sized": it may well be a shape, or part of
// one.
enum { SHAPE_SIZED_COUNT = 64 };

#define MAX_TENSOR_BYTES (INT64_C(1) << 47)

#endif  // CORE_BASE_LIMITS_H_
