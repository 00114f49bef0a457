// A leak is what grows each time that something is repeated; a cache stops growing.
#ifndef SDK_CONFORMANCE_CHECKS_LEAKS_H_
#define SDK_CONFORMANCE_CHECKS_LEAKS_H_

#include "sdk/conformance/host/heap.h"

typedef struct holdings {
  heap_usage heap;
  int64_t host_tensors;
  uint64_t device_bytes;
  int64_t threads;
} holdings;

// `stream` is where device memory is counted, and may be null.
holdings holdings_now(od_stream *stream);

// `action` has been done once since `before`. If more is held now, this repeats it, and fails the
// job if that goes on.
void require_no_leak(holdings before, od_stream *stream, void (*action)(void *), void *argument);

#endif  // SDK_CONFORMANCE_CHECKS_LEAKS_H_
