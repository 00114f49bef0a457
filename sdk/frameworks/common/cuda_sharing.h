// Shares a CUDA device's memory and order of work with another library in the process.
#ifndef SDK_FRAMEWORKS_COMMON_CUDA_SHARING_H_
#define SDK_FRAMEWORKS_COMMON_CUDA_SHARING_H_

#include "opdock/cuda.h"
#include "opdock/stream.h"

// Null for the CPU, and for other kinds of device.
static inline const od_cuda *cuda_of(od_stream *stream) {
  return od_stream_extension(stream, OD_CUDA_EXTENSION, OD_CUDA_REVISION);
}

// The context's default stream on the device that CUDA knows by this number.
OD_MUST_USE od_status cuda_default_stream(od_context *context, int32_t ordinal,
                                          od_stream **out_stream);

// Points `borrowed`, which has its dtype and shape, at dense memory on the stream's device.
OD_MUST_USE od_status cuda_point_at(od_borrowed *borrowed, od_stream *stream, void *address);

// Whether the strides of `borrowed` are those of a contiguous tensor.
bool cuda_is_dense(const od_borrowed *borrowed);

// A contiguous copy on `stream` of the strided device memory at `strided->data`. It goes by way of
// the host, and has read the memory by the time that it returns.
OD_MUST_USE od_status cuda_gather(const od_borrowed *strided, od_stream *stream,
                                  od_tensor **out_tensor);

// Makes later work on the CUstream `follower` wait for what `leader` has queued, without blocking
// the caller. Both are on the device of `stream`.
OD_MUST_USE od_status cuda_order(od_stream *stream, void *leader, void *follower);

// Waits for the work of every library on the stream's device, as freeing CUDA memory does.
void cuda_drain_device(od_stream *stream);

// A CUDA graph that is being captured.
typedef struct cuda_capture {
  uint64_t id;  // Unique in the process. Zero if nothing is being captured.
  void *graph;
} cuda_capture;

// Finds what the CUstream `native`, on the device of `stream`, is capturing.
OD_MUST_USE od_status cuda_find_capture(od_stream *stream, void *native, cuda_capture *out_capture);

// Makes CUDA call `callback` once the graph, its executable copies and their replays are all gone.
// The callback runs on any thread, and must not call CUDA.
OD_MUST_USE od_status cuda_when_graph_ends(od_stream *stream, cuda_capture capture,
                                           void (*callback)(void *user_data), void *user_data);

// Calls `body` in CUDA's relaxed capture mode, in which it may allocate memory and wait for other
// streams during a capture. Call it only after cuda_find_capture has succeeded.
OD_MUST_USE od_status cuda_with_relaxed_capture(od_status (*body)(void *user_data),
                                                void *user_data);

#endif  // SDK_FRAMEWORKS_COMMON_CUDA_SHARING_H_
