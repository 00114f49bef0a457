// The kernel that takes a call which another cannot. It is made when a call first needs it.
#ifndef CORE_DISPATCH_NEXT_KERNEL_H_
#define CORE_DISPATCH_NEXT_KERNEL_H_

#include "core/dispatch/kernel.h"

typedef enum next_reason { NEXT_FOR_ALIGNMENT, NEXT_FOR_FAILURE, NEXT_REASON_COUNT } next_reason;

// For a kernel that has `next`. Gives null if its device has no other.
OD_MUST_USE od_status kernel_find_next(const kernel *self, next_reason reason,
                                       const kernel **out_next);

// For an isolated plugin's stand-in, whose call is about to fail without having written anything.
// Says whether there is a next kernel.
bool call_hand_over(od_compute *visible);

// That kernel, once, after the call has failed on this thread; otherwise null.
const kernel *call_take_handed_over(void);

#endif  // CORE_DISPATCH_NEXT_KERNEL_H_
