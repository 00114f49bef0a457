// Chooses the groups of nodes that the provider claims.
#ifndef SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_PARTITION_H_
#define SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_PARTITION_H_

#include "sdk/frameworks/onnxruntime/provider/onnx_graph.h"

// Sets each translated node's `group`. The groups are convex, together as well as one by one: no
// path leaves a group and comes back to it. Some numbers below `*out_end` may have no nodes.
//
// A connected set of nodes that has nothing to gain is declined, unless `takes_scraps`. Claiming it
// would cost a call and a copy, and keep ONNX Runtime from fusing its own kernels.
OD_MUST_USE od_status partition(onnx_graph *graph, bool takes_scraps, int64_t *out_end);

#endif  // SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_PARTITION_H_
