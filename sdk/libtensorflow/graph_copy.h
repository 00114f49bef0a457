// Puts parts of one od_graph into another.
#ifndef SDK_LIBTENSORFLOW_GRAPH_COPY_H_
#define SDK_LIBTENSORFLOW_GRAPH_COPY_H_

#include "opdock/graph.h"

// Adds an operation unchecked. One whose op is a function of the graph becomes a call of that.
OD_MUST_USE od_status add_operation_or_call(od_graph *graph, od_operation_def def,
                                            od_operation **out_operation);

// Makes `target` a copy of `source`, operation for operation. It already has the first `done` of
// them, whose edges stay as they are. After a failure it can be called again.
OD_MUST_USE od_status copy_operations(od_graph *target, const od_graph *source, int64_t done);

// Adds the functions that `target` has no namesake of.
OD_MUST_USE od_status copy_functions(od_graph *target, const od_graph *source);

// Adds an operation of which inference knows exactly `spec`.
OD_MUST_USE od_status add_stand_in(od_graph *graph, od_tensor_spec spec, od_output *out_output);

#endif  // SDK_LIBTENSORFLOW_GRAPH_COPY_H_
