// Copies between the host and the device, through page-locked memory of the stream's own.
//
// CUDA promises only that an asynchronous copy with pageable memory might be synchronous, and a
// copy with memory that a framework has page-locked is never synchronous. So the device never sees
// the caller's memory: an upload is done with its source on return, and a failed download cannot
// write late.
#ifndef PLUGINS_CUDA_DEVICE_STAGING_H_
#define PLUGINS_CUDA_DEVICE_STAGING_H_

#include "plugins/cuda/device/driver.h"

enum { STAGING_SLOTS = 4 };

// A ring of slots: the host uses one while the device uses the others. It starts as all zeros.
typedef struct staging_ring {
  void *memory;
  CUevent released[STAGING_SLOTS];  // Reached when the device is done with the slot.
  int slot;
  uint64_t used_bytes;    // Of that slot.
  bool has_stray_writes;  // A download failed, and the device may yet write to any slot.
} staging_ring;

// These need the stream's context to be current. A download waits for the stream.
od_status staging_upload(staging_ring *ring, const cuda_driver *driver, CUstream stream,
                         CUdeviceptr target, const char *source, uint64_t bytes);
od_status staging_download(staging_ring *ring, const cuda_driver *driver, CUstream stream,
                           char *target, CUdeviceptr source, uint64_t bytes);
void staging_free(staging_ring *ring, const cuda_driver *driver);

#endif  // PLUGINS_CUDA_DEVICE_STAGING_H_
