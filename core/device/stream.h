// The core's side of a stream: its lock, its memory and its copies. All of it is thread-safe.
#ifndef CORE_DEVICE_STREAM_H_
#define CORE_DEVICE_STREAM_H_

#include "core/device/allocator.h"
#include "core/device/device.h"

typedef struct core_stream {
  od_stream visible;
  device *device;
  refcount references;
  // Held while the device works on the stream. Recursive, because a kernel calls back to allocate.
  pthread_mutex_t lock;
  // Taken last, so that a tensor can be released while any other stream is held.
  pthread_mutex_t allocator_lock;
  device_allocator allocator;
} core_stream;

static inline core_stream *stream_core(const od_stream *stream) { return (core_stream *)stream; }

static inline const char *stream_device_name(const od_stream *stream) {
  return stream ? stream->device->name : OD_DEVICE_CPU;
}

static inline od_stream *stream_retain(od_stream *stream) {
  if (stream) refcount_add(&stream_core(stream)->references);
  return stream;
}

OD_MUST_USE od_status stream_open(device *owner, od_stream **out_stream);

// `bytes` is not zero, and is the length of the span.
OD_MUST_USE od_status stream_allocate(od_stream *stream, uint64_t bytes, device_chunk **out_chunk,
                                      od_span *out_span);
void stream_free(od_stream *stream, device_chunk *chunk);

OD_MUST_USE od_status stream_upload(od_stream *stream, od_span target, const void *source);
OD_MUST_USE od_status stream_zero(od_stream *stream, od_span target);

// Waits, and reports deferred errors.
OD_MUST_USE od_status stream_download(od_stream *stream, void *target, od_span source);

// Between two streams of one device, or within one.
OD_MUST_USE od_status stream_copy(od_stream *target_stream, od_span target,
                                  od_stream *source_stream, od_span source);

OD_MUST_USE od_status stream_flush(od_stream *stream);

// Waits for the queued work, but leaves its errors for the next od_stream_synchronize.
void stream_drain(od_stream *stream);

#endif  // CORE_DEVICE_STREAM_H_
