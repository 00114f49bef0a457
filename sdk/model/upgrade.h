// TensorFlow's older or redundant spellings, as the ops that opdock has. A reference variable
// (VariableV2, with Assign and its kin) becomes a resource variable that gives the same results.
#ifndef SDK_MODEL_UPGRADE_H_
#define SDK_MODEL_UPGRADE_H_

#include "sdk/model/nodes.h"

// After a reference variable's name, that of the VarHandleOp which is added for it.
#define HANDLE_SUFFIX "/opdock_handle"

bool is_reference_variable(od_string op);

// Adds the node, or operations of which the last has its name and its results.
OD_MUST_USE od_status upgrade_and_add(node_importer *importer, node_def *node);

#endif  // SDK_MODEL_UPGRADE_H_
