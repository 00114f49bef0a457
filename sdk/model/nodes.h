// TensorFlow's NodeDefs, as the operations of one graph or function body. Nodes may come in any
// order, so edges are joined once all are there.
#ifndef SDK_MODEL_NODES_H_
#define SDK_MODEL_NODES_H_

#include "opdock/graph.h"
#include "opdock/inspect.h"
#include "sdk/model/tensor_proto.h"

// It borrows what it points to.
typedef struct node_def {
  const char *name;
  const char *op;
  const char **inputs;  // As they are written, those with '^' included. Null if left out.
  int64_t input_count;
  od_attr *attrs;
  int64_t attr_count;
} node_def;

// Set the first five fields, and zero the others.
typedef struct node_importer {
  od_graph *graph;
  proto_decoder *decoder;  // Its memory is freed after each node.
  int32_t producer;        // The GraphDef's version.
  bool is_function;        // Then tensors are named "NODE:ARGUMENT:INDEX".
  od_list *known_ops;      // For functions: those that are defined or announced.
  bool has_references;     // Whether the graph has reference variables.
  arena memory;
  struct unjoined_node *unjoined;
  struct unjoined_node *last_unjoined;
  // In a function, the sorted names of all the tensors that are read.
  const char **read_tensors;
  int64_t read_tensor_count;
} node_importer;

// Adds the nodes that are `field` of a checked message, and joins their edges.
OD_MUST_USE od_status import_nodes(node_importer *self, od_string message, uint32_t field);

// Adds one operation. Its edges are joined later, so the names of its inputs must be in the
// importer's memory.
OD_MUST_USE od_status importer_add(node_importer *self, const node_def *node);

OD_MUST_USE od_status importer_find_tensor(const node_importer *self, const char *name,
                                           od_output *out_output);

// The texts of the inputs of a NodeDef.
OD_MUST_USE od_status decode_inputs(arena *memory, od_string node, node_def *out_node);

static inline bool is_control_input(const char *input) { return input && input[0] == '^'; }

#endif  // SDK_MODEL_NODES_H_
