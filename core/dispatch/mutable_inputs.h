// Inputs that the kernel writes. One that is not where or as the kernel needs it is copied there
// and back, so the caller's own tensor always ends up written.
#ifndef CORE_DISPATCH_MUTABLE_INPUTS_H_
#define CORE_DISPATCH_MUTABLE_INPUTS_H_

#include "core/dispatch/call.h"

// Fails unless each can be written, and shares no memory with another, or with a given output.
// `given_outputs` may be null.
OD_MUST_USE od_status mutable_inputs_check(const kernel *self, const od_tensor *const *inputs,
                                           od_tensor *const *given_outputs);

// Whether the tensor may share memory with one of them.
bool overlaps_mutable_input(const kernel *self, const od_tensor *const *inputs,
                            const od_tensor *tensor);

// After the kernel has run: copies any result that is a view of one, and writes back those that
// were moved.
OD_MUST_USE od_status mutable_inputs_finish(kernel_call *call);

#endif  // CORE_DISPATCH_MUTABLE_INPUTS_H_
