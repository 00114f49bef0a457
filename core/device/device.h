// A device that a plugin registered. It is reference-counted, and pins its plugin.
#ifndef CORE_DEVICE_DEVICE_H_
#define CORE_DEVICE_DEVICE_H_

#include <pthread.h>

#include "core/base/arena.h"
#include "core/base/containers.h"
#include "core/base/refcount.h"
#include "opdock/device.h"

typedef struct device {
  od_device visible;
  od_device_def def;
  struct plugin *plugin;
  refcount references;
  char name[64];
  od_stream *default_stream;  // Its context's, made on first use under that context's lock.

  pthread_mutex_t lock;  // Guards the rest.
  arena memory;
  bool is_open;
  pointer_list faults;  // Fault n is item n - 1.
  name_map faults_by_text;
} device;

// Calls the definition's `release` if it fails.
OD_MUST_USE od_status device_create(const od_device_def *def, struct plugin *owner,
                                    device **out_device);

// Gives the device its place among those of its kind.
void device_set_index(device *self, int32_t index);

void device_release(device *self);

OD_MUST_USE od_status device_open(device *self);

// Names the device in an error from one of its callbacks, which it consumes.
OD_MUST_USE od_status device_error(const device *self, od_status status);

// The same error always gets the same number, so kernels can be made again and again.
OD_MUST_USE od_status device_declare_fault(device *self, od_code code, const char *message,
                                           uint32_t *out_fault);

// Success for fault zero.
OD_MUST_USE od_status device_fault_error(device *self, uint32_t fault);

#endif  // CORE_DEVICE_DEVICE_H_
