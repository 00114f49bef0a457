// The outcome of the work that a stream does between two waits.
//
// A kernel on a device can meet an error, such as a bad index, after `compute` has returned. The
// next wait reports that fault once, but the kernel's outputs stay invalid for ever. So they share
// a record of the outcome, and so does all that is computed from them before the wait. A device
// reports only its first fault, so one fault invalidates every tensor that shares the record.
//
// The stream's lock guards a record's fields.
#ifndef CORE_DEVICE_FAULT_RECORD_H_
#define CORE_DEVICE_FAULT_RECORD_H_

#include "core/base/refcount.h"
#include "opdock/status.h"

typedef struct fault_record {
  refcount references;
  bool is_pending;  // The stream has not been waited for yet.
  od_status error;
} fault_record;

// These two accept null.
static inline fault_record *fault_record_retain(fault_record *self) {
  if (self) refcount_add(&self->references);
  return self;
}

static inline void fault_record_release(fault_record *self) {
  if (!self || !refcount_drop(&self->references)) return;
  od_status_free(self->error);
  free(self);
}

#endif  // CORE_DEVICE_FAULT_RECORD_H_
