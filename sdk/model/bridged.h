// Reads the nodes that opdock's TensorFlow bridge wrote. The bridge puts "Opdock" before an op's
// name, and encodes its attributes in the kinds that TensorFlow's C API can read.
#ifndef SDK_MODEL_BRIDGED_H_
#define SDK_MODEL_BRIDGED_H_

#include "sdk/model/nodes.h"

// Rewrites such a node to use the plugin's own op, with the attributes that the kernel would get in
// TensorFlow. It leaves other nodes unchanged, and also a node whose op no plugin defines.
OD_MUST_USE od_status unwrap_bridged_node(od_context *context, arena *memory, node_def *node);

#endif  // SDK_MODEL_BRIDGED_H_
