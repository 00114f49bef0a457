// Importing a GraphDef into a TF_Graph.
#ifndef SDK_LIBTENSORFLOW_IMPORT_H_
#define SDK_LIBTENSORFLOW_IMPORT_H_

#include "sdk/libtensorflow/graph.h"

enum { CONTROL_INDEX = -1 };

// A tensor or node of the GraphDef, and what stands for it in the graph.
typedef struct import_reference {
  const char *name;
  int index;
  TF_Output target;
} import_reference;

typedef struct reference_list {
  import_reference *items;
  int count;
} reference_list;

// All zeros gives the defaults.
typedef struct TF_ImportGraphDefOptions {
  const char *prefix;
  const char *default_device;
  bool uniquifies_names;
  bool uniquifies_prefix;
  bool ignores_colocations;
  bool keeps_invalid_nodes;  // Such a node then fails only in a run that needs it.
  reference_list mappings;
  reference_list control_inputs;
  reference_list returned_outputs;
  reference_list returned_operations;
  od_status error;  // The first error of any setter.
  arena memory;
} TF_ImportGraphDefOptions;

typedef struct TF_ImportGraphDefResults {
  TF_Output *outputs;
  int output_count;
  TF_Operation **operations;
  int operation_count;
  // The mappings of tensors that the GraphDef does not have.
  const char **missing_names;
  int *missing_indexes;
  int missing_count;
  arena memory;
} TF_ImportGraphDefResults;

// `staging` is the graph that od_graphdef_import made from `graph_def`, and may be changed. Nothing
// is added to `graph` unless the whole import is valid. `results` must start as zeros, and the
// caller frees its memory.
OD_MUST_USE od_status import_staged(TF_Graph *graph, od_graph *staging, od_string graph_def,
                                    const TF_ImportGraphDefOptions *options,
                                    TF_ImportGraphDefResults *results);

#endif  // SDK_LIBTENSORFLOW_IMPORT_H_
