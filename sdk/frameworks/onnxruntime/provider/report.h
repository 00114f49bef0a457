// Tells the user what runs each node, and why a node was declined: in the session's log at the
// level INFO, and in a file of tab-separated values if one is asked for.
#ifndef SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_REPORT_H_
#define SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_REPORT_H_

#include "opdock/session.h"
#include "sdk/frameworks/onnxruntime/provider/onnx_graph.h"

typedef struct report {
  const OrtLogger *logger;  // Null if it would drop the lines.
  FILE *file;
  name_map lines;  // Those written so far. ONNX Runtime may offer a node more than once.
} report;

// `path` may be "". `out_report` needs report_close even on failure.
OD_MUST_USE od_status report_open(const OrtLogger *logger, const char *path, report *out_report);
void report_close(report *self);

OD_MUST_USE od_status report_refusals(report *self, const onnx_graph *model);

// For a group whose nodes were translated into `graph`, from which `session` was made.
OD_MUST_USE od_status report_steps(report *self, const onnx_graph *model, od_graph *graph,
                                   const od_session *session);

#endif  // SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_REPORT_H_
