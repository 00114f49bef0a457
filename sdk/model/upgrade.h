// Rewrites TensorFlow's older or redundant ops as ops that opdock has. A reference variable
// (VariableV2, with Assign and related ops) becomes a resource variable that gives the same
// results.
#ifndef SDK_MODEL_UPGRADE_H_
#define SDK_MODEL_UPGRADE_H_

#include "sdk/model/nodes.h"

// The VarHandleOp that is added for a reference variable has the variable's name and this suffix.
#define HANDLE_SUFFIX "/opdock_handle"

bool is_reference_variable(od_string op);

// Adds the node, or several operations that replace it. The last of those has the node's name and
// outputs.
OD_MUST_USE od_status upgrade_and_add(node_importer *importer, node_def *node);

#endif  // SDK_MODEL_UPGRADE_H_
