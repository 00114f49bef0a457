// A graph of ONNX Runtime's, read into plain structs. They borrow from it, and so are valid only
// during the callback that was given the graph.
#ifndef SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_ONNX_GRAPH_H_
#define SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_ONNX_GRAPH_H_

#include "sdk/frameworks/onnxruntime/onnxruntime_api.h"
#include "sdk/frameworks/onnxruntime/provider/name_map.h"

// How a node compares with ONNX Runtime's own kernel for it.
typedef enum merit {
  MERIT_NONE,       // It is worth claiming only together with others.
  MERIT_FASTER,     // It is a product, a convolution or the like.
  MERIT_SLOWER,     // ONNX Runtime would compute it on integers.
  MERIT_REQUESTED,  // A third party's plugin defines it, or has the kernel for it.
} merit;

typedef struct onnx_value {
  const char *name;
  const OrtValueInfo *handle;
  od_dtype dtype;  // OD_DTYPE_UNKNOWN unless it is a tensor of a dtype that opdock has.
  od_shape shape;  // Only as much as can be relied on.
  bool is_constant;
  struct onnx_node *producer;  // Null if it comes from outside the graph.

  bool reaches_window;  // A convolution or pooling reads it, through ops that take any layout.
  struct term *term;    // What stands for it in opdock's graph.
} onnx_value;

typedef struct onnx_attr {
  const char *name;
  const OrtOpAttr *handle;
  OrtOpAttrType type;
  bool is_read;
} onnx_attr;

typedef struct onnx_node {
  const OrtNode *handle;
  const char *name;  // Its first output's, if it has none.
  const char *op;
  const char *domain;
  int version;       // The opset in which its op last changed.
  bool is_assigned;  // To a provider, in an earlier round.
  // One that is left out is null. The values that its subgraphs read follow the inputs.
  onnx_value **inputs;
  int64_t input_count;
  int64_t read_count;
  onnx_value **outputs;
  int64_t output_count;
  onnx_attr *attrs;
  int64_t attr_count;

  // These are set by translating it.
  const char *refusal;  // Why it is declined, or null.
  merit merit;
  int64_t first_operation, end_operation;  // Of opdock's graph.
  int64_t group;                           // Set by partitioning; negative for none.
} onnx_node;

typedef struct onnx_graph {
  name_map values;   // Its memory holds everything else too.
  onnx_node *nodes;  // Each comes after those that it reads.
  int64_t node_count;
  const char *parent_op;  // Of the node whose attribute it is, or null.
} onnx_graph;

// `out_graph` needs onnx_graph_free even on failure.
OD_MUST_USE od_status onnx_graph_read(const OrtGraph *source, onnx_graph *out_graph);
void onnx_graph_free(onnx_graph *self);

// Reads a node that is not one of the graph's, such as the one that stands for all of them.
OD_MUST_USE od_status onnx_node_read(onnx_graph *self, const OrtNode *source, onnx_node *out_node);

// A read-only tensor over the value's memory.
OD_MUST_USE od_status borrow_ort_value(const OrtValue *value, od_tensor **out_tensor);

#endif  // SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_ONNX_GRAPH_H_
