// A function's body names a tensor "NODE:ARGUMENT:INDEX", and only the op's schema says which of
// the node's outputs that is.
#ifndef SDK_MODEL_OUTPUT_ARGS_H_
#define SDK_MODEL_OUTPUT_ARGS_H_

#include "sdk/model/nodes.h"

// An attribute for a node whose op is not defined. It lists "ARGUMENT:INDEX" for each output
// number. The core uses it if the op is defined later.
#define OUTPUT_ARGS_ATTR "_output_args"

// Null if no plugin defines the op.
OD_MUST_USE od_status find_schema(od_context *context, const char *op,
                                  const od_schema **out_schema);

// Adds that attribute if the op is not defined. It is allocated in the decoder's memory.
OD_MUST_USE od_status note_output_args(const node_importer *importer, node_def *node);

// A plain "NODE", which is how a function names its own argument, means output 0.
OD_MUST_USE od_status find_output_by_arg(const node_importer *importer, const char *name,
                                         od_output *out_output);

// The output's number among all its node's, for an op that has one list of them.
int64_t position_in_list(od_output output);

#endif  // SDK_MODEL_OUTPUT_ARGS_H_
