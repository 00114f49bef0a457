// Translates ONNX's nodes into opdock's operations, by the rules in ops/.
#ifndef SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_TRANSLATE_H_
#define SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_TRANSLATE_H_

#include "sdk/frameworks/onnxruntime/provider/builder.h"
#include "sdk/frameworks/onnxruntime/provider/onnx_graph.h"

// Sets each node's `refusal` and `merit`, and replaces the target's facts by what was inferred of
// the graph's values. A group is compiled from those, so it sees what the trial saw.
OD_MUST_USE od_status translate_on_trial(target *where, onnx_graph *model);

// For nodes that the latest trial accepted. Each value that they read from outside becomes a
// constant or a placeholder.
OD_MUST_USE od_status translate_group(builder *b, onnx_graph *model);

#endif  // SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_TRANSLATE_H_
