// A group of claimed nodes, which ONNX Runtime runs as one node, and opdock as one session.
#ifndef SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_GROUP_H_
#define SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_GROUP_H_

#include "sdk/frameworks/onnxruntime/provider/provider_api.h"
#include "sdk/frameworks/onnxruntime/provider/report.h"
#include "sdk/frameworks/onnxruntime/provider/translate.h"

typedef struct group {
  OrtNodeComputeInfo callbacks;  // This and `owner` are the provider's to set.
  void *owner;
  od_session *session;
  bool keeps_inputs;  // A stateful kernel may read a feed after the run, so feeds are copies.
  int64_t fetch_count;
  int64_t feed_count;
  size_t fed_inputs[];  // For each feed, its place among the node's inputs.
} group;

// `graph` has the claimed nodes, and `fused` is the node that replaces them.
OD_MUST_USE od_status group_create(target *where, report *log, const OrtGraph *graph,
                                   const OrtNode *fused, group **out_group);
void group_destroy(group *self);

// Thread-safe. Parallel loops run on ONNX Runtime's threads.
OD_MUST_USE od_status group_run(const group *self, OrtKernelContext *call);

#endif  // SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_GROUP_H_
