// The CUstream that takes an od_stream's work: its own, or an external one during
// with_native_stream.
//
// At each switch, the next CUstream waits for an event that was recorded on the one before. So no
// external handle is kept, and a new stream that gets the handle of a destroyed one cannot reuse
// memory early. The plugin's own stream waits only when it is next used, so that a series of calls
// on an external stream involves no second stream.
#ifndef PLUGINS_CUDA_DEVICE_QUEUE_H_
#define PLUGINS_CUDA_DEVICE_QUEUE_H_

#include <stdatomic.h>

#include "plugins/cuda/device/driver.h"

// It starts as all zeros. Each function needs the device's context to be current.
typedef struct cuda_queue {
  CUstream own;
  CUstream external;
  CUevent handover;
  bool uses_external;
  bool is_capturing;          // The current stream records a CUDA graph, and runs nothing.
  atomic_bool own_is_behind;  // It has yet to wait for `handover`.
} cuda_queue;

od_status queue_create(cuda_queue *self, const cuda_driver *driver);
void queue_destroy(cuda_queue *self, const cuda_driver *driver);

// Work that is queued on the result follows all the earlier work.
CUstream queue_current(cuda_queue *self, const cuda_driver *driver);

od_status queue_begin_external(cuda_queue *self, const cuda_driver *driver, CUstream external);

// The queue returns to its own stream even if this fails.
od_status queue_end_external(cuda_queue *self, const cuda_driver *driver);

#endif  // PLUGINS_CUDA_DEVICE_QUEUE_H_
