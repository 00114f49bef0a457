// Puts opdock's work on a framework's CUDA streams.
#ifndef SDK_FRAMEWORKS_COMMON_STREAM_BINDING_H_
#define SDK_FRAMEWORKS_COMMON_STREAM_BINDING_H_

#include <pthread.h>
#include <stdatomic.h>

#include "opdock/eager.h"

// Pairs one of the framework's streams with a stream of opdock's, which has its own memory pool and
// kernels. The framework's streams therefore never need to wait for each other.
//
// A CUDA graph may be replayed at any time and on any stream, and then uses the scratch memory and
// the kernels that its calls used when they were captured. So a capture reserves a binding, which
// serves no other call until CUDA has destroyed the graph.
typedef struct stream_binding {
  struct stream_binding *next;
  od_context *context;
  int32_t ordinal;
  void *foreign_stream;      // Valid only during a call that the framework makes on it.
  _Atomic uint64_t capture;  // The `id` of the cuda_capture that has reserved it, or zero.
  od_stream *stream;
  pthread_mutex_t lock;  // Held while `stream` is used.
} stream_binding;

// All of these functions are thread-safe.

// Finds or makes the binding for a call on `foreign_stream`. A binding lasts as long as the
// process. This fails in a child that was forked after the first binding was made.
OD_MUST_USE od_status binding_find(od_context *context, int32_t ordinal, void *foreign_stream,
                                   stream_binding **out_binding);

// Calls `body`. What that queues on the binding's stream is queued on the framework's stream.
OD_MUST_USE od_status binding_run(stream_binding *self, od_status (*body)(void *user_data),
                                  void *user_data);

// Accepts null, which stands for the CPU.
static inline bool binding_is_reserved(const stream_binding *self) {
  return self && atomic_load(&self->capture);
}

// Releases an op that was prepared for the binding's stream, or for the CPU if the binding is null.
void binding_release_prepared(stream_binding *self, od_prepared *prepared);

#endif  // SDK_FRAMEWORKS_COMMON_STREAM_BINDING_H_
