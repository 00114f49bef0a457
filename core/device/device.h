// A device that a plugin registered. It is reference-counted, and keeps its plugin mapped.
#ifndef CORE_DEVICE_DEVICE_H_
#define CORE_DEVICE_DEVICE_H_

#include "core/base/containers.h"
#include "core/base/mutex.h"
#include "core/base/owner.h"
#include "opdock/device.h"

typedef struct device {
  od_device visible;
  od_device_def def;
  owner *owner;
  refcount references;
  char name[64];
  od_stream *default_stream;  // Made on first use, under the catalog's lock.
  atomic_bool is_open;
  uint32_t fork_generation;  // Of the process that opened the device.

  mutex lock;  // Guards opening, and the rest.
  arena memory;
  pointer_list faults;  // Those that kernels have declared. Fault n is item n - 1.
  name_map faults_by_text;
} device;

// Calls the definition's `release` if it fails.
OD_MUST_USE od_status device_create(const od_device_def *def, owner *registrant,
                                    device **out_device);

// Sets the device's index among those of its kind, and so its name.
void device_set_index(device *self, int32_t index);

void device_release(device *self);

OD_MUST_USE od_status device_open(device *self);

// Whether an ancestor of this process opened it. A driver's threads and locks do not survive a
// fork, so the child makes no call of such a device, not even to free something.
static inline bool device_is_inherited(const device *self) {
  return atomic_load(&self->is_open) && self->fork_generation != fork_generation();
}

// Fails if the device is inherited.
OD_MUST_USE od_status device_check_process(const device *self);

// The same error always gets the same number, so kernels can be made again and again.
OD_MUST_USE od_status device_declare_fault(device *self, od_code code, const char *message,
                                           uint32_t *out_fault);

// The error that a fault's number stands for. Zero is success.
OD_MUST_USE od_status device_fault_error(device *self, uint32_t fault);

#endif  // CORE_DEVICE_DEVICE_H_
