// Keeps a device tensor from reading as valid after a kernel that made it has raised a fault. See
// core/device/fault_record.h.
//
// The record is on the tensor that owns the memory, so that every view sees it. A view has one of
// its own if a kernel passed the memory on without writing it, since the source stays valid.
//
// For each function here the caller holds the lock of the tensor's stream.
#ifndef CORE_TENSOR_DEFERRED_ERRORS_H_
#define CORE_TENSOR_DEFERRED_ERRORS_H_

#include "core/device/stream.h"
#include "core/tensor/tensor.h"

// Fails if the tensor is known to be invalid. If that is not known yet, sets `*is_pending`.
OD_MUST_USE od_status tensor_check_faults(const od_tensor *tensor, bool *is_pending);

// Notes that queued work writes `count` of the tensor's elements. `record` is null if that work
// cannot fail.
void tensor_note_write(od_tensor *tensor, int64_t count, fault_record *record);

// Makes `*tensor` invalid if the record turns out to hold an error. If something else can see the
// tensor, it is first replaced by a view.
OD_MUST_USE od_status tensor_depend_on(od_tensor **tensor, fault_record *record);

#endif  // CORE_TENSOR_DEFERRED_ERRORS_H_
