// Nodes that opdock's TensorFlow bridge wrote. There a plugin's op has "Opdock" before its name,
// and its attributes are in the kinds that TensorFlow's C interface can read.
#ifndef SDK_MODEL_BRIDGED_H_
#define SDK_MODEL_BRIDGED_H_

#include "sdk/model/nodes.h"

// Makes such a node one of the plugin's own op, with the attributes that the kernel would get in
// TensorFlow. Any other node stays as it is, and so does one whose op no plugin defines.
OD_MUST_USE od_status unwrap_bridged_node(od_context *context, node_def *node);

#endif  // SDK_MODEL_BRIDGED_H_
