// The core's side of a stream: its lock, its memory and its copies. All of it is thread-safe.
#ifndef CORE_DEVICE_STREAM_H_
#define CORE_DEVICE_STREAM_H_

#include "core/device/allocator.h"
#include "core/device/fault_record.h"
#include "core/device/request.h"

typedef struct core_stream {
  od_stream visible;
  device *device;
  refcount references;

  // Held while the device works on the stream. Recursive, because a kernel calls back to allocate.
  pthread_mutex_t lock;
  fault_record *pending_faults;  // Null if no work since the last wait can raise a fault.

  // Guards the rest. It is taken last, so that a tensor can be released while any stream is locked.
  pthread_mutex_t allocator_lock;
  device_allocator allocator;
  bool host_has_released;
  arena release_callbacks;
} core_stream;

static inline core_stream *stream_core(const od_stream *stream) { return (core_stream *)stream; }

static inline const char *stream_device_name(const od_stream *stream) {
  return stream ? stream->device->name : OD_DEVICE_CPU;
}

OD_MUST_USE od_status stream_open(device *parent, od_stream **out_stream);

// The core's own references. Both functions accept null.
static inline od_stream *stream_retain(od_stream *stream) {
  if (stream) refcount_add(&stream_core(stream)->references);
  return stream;
}

void stream_release(od_stream *stream);

// Runs `callback` when the host calls od_stream_release, so that a cache can drop its references.
// False, and then it never runs, if the host has released the stream or memory has run out.
bool stream_on_host_release(od_stream *stream, void (*callback)(void *), void *argument);

// Fails in a forked child, which may have inherited the lock while it was held.
OD_MUST_USE od_status stream_lock(od_stream *stream);

// Returns `status`.
static inline od_status stream_unlock(od_stream *stream, od_status status) {
  pthread_mutex_unlock(&stream_core(stream)->lock);
  return status;
}

// Makes a request that names the stream, under its lock.
OD_MUST_USE od_status stream_call(od_stream *stream, device_request request);

// The record that the next wait will fill in, borrowed. The caller holds the lock.
OD_MUST_USE od_status stream_pending_faults(od_stream *stream, fault_record **out_record);

// Waits, and reports deferred errors.
OD_MUST_USE od_status stream_download(od_stream *stream, void *target, od_span source);

// Between two streams of one device, or within one.
OD_MUST_USE od_status stream_copy(od_stream *target_stream, od_span target,
                                  od_stream *source_stream, od_span source);

// Waits for the queued work, but leaves its deferred errors for the next od_stream_synchronize.
OD_MUST_USE od_status stream_drain(od_stream *stream);

// ---- stream_memory.c

// `bytes` is not zero, and is the length of the span.
OD_MUST_USE od_status stream_allocate(od_stream *stream, uint64_t bytes, device_chunk **out_chunk,
                                      od_span *out_span);
void stream_free(od_stream *stream, device_chunk *chunk);

// Memory that a recorded graph uses, though no tensor has it any more.
typedef struct held_memory {
  od_stream *stream;
  device_chunk *chunks;
} held_memory;

// Until the next call, which may be with null, what this thread frees on that stream goes to
// `held`, and only this thread's allocations reuse it.
void stream_hold_memory(held_memory *held);
void stream_free_held_memory(held_memory *held);

// Gives back to the device each block that no tensor uses. The stream must be idle, and stay so.
void stream_free_unused_blocks(od_stream *stream);

#endif  // CORE_DEVICE_STREAM_H_
