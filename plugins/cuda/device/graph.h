// The CUDA graphs in which the core records a session's runs.
#ifndef PLUGINS_CUDA_DEVICE_GRAPH_H_
#define PLUGINS_CUDA_DEVICE_GRAPH_H_

#include "plugins/cuda/device/stream.h"

// Fills in the callbacks from `capture_begin` on, unless OPDOCK_CUDA_GRAPHS is 0.
void graph_set_callbacks(od_device_def *def);

// For a stream that is recording, with its context current. The graph keeps a copy of the bytes.
od_status graph_record_upload(cuda_stream *stream, od_span target, const void *source);

#endif  // PLUGINS_CUDA_DEVICE_GRAPH_H_
