// Every call of a device plugin's callbacks goes through here, so that each is guarded against C++
// exceptions, is refused in a forked child, and names the device in its error.
#ifndef CORE_DEVICE_REQUEST_H_
#define CORE_DEVICE_REQUEST_H_

#include "core/device/device.h"

// One for each callback of od_device_def, other than `release`.
typedef enum device_request_kind {
  DEVICE_OPEN,
  DEVICE_EXTENSION,
  DEVICE_ALLOCATE,
  DEVICE_FREE,
  DEVICE_STREAM_CREATE,
  DEVICE_STREAM_DESTROY,
  DEVICE_UPLOAD,
  DEVICE_COPY,
  DEVICE_COPY_STRIDED,
  DEVICE_ZERO,
  DEVICE_DOWNLOAD,
  DEVICE_FLUSH,
  DEVICE_SYNCHRONIZE,
  DEVICE_EVENT_RECORD,
  DEVICE_EVENT_QUERY,
  DEVICE_EVENT_SYNCHRONIZE,
  DEVICE_STREAM_WAIT,
  DEVICE_EVENT_DESTROY,
  DEVICE_CAPTURE_BEGIN,
  DEVICE_CAPTURE_END,
  DEVICE_GRAPH_LAUNCH,
  DEVICE_GRAPH_DESTROY
} device_request_kind;

// A callback's arguments. Each kind reads only those that its callback has.
typedef struct device_request {
  device_request_kind kind;
  void *stream;  // The plugin's handle.
  void *handle;  // Of a block of memory, an event or a graph.
  od_span target;
  od_span source;
  const void *host_source;  // What an upload reads, an od_strided_copy, or an extension's name.
  uint64_t number;          // The bytes to allocate; or the revision of an extension.
  void *result;             // The callback's `out_` argument; or what a download writes.
} device_request;

// An optional callback that the device lacks succeeds, except that a strided copy is UNIMPLEMENTED.
OD_MUST_USE od_status device_call(const device *self, const device_request *request);

// For the callbacks that cannot fail.
static inline void device_notify(const device *self, const device_request *request) {
  od_status_free(device_call(self, request));
}

#endif  // CORE_DEVICE_REQUEST_H_
