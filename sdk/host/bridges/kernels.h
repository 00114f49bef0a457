// Keeps an op's kernels: one for each set of attributes, dtypes and stream, which serves all
// shapes. On the CPU, a stateless op's first few shapes get their own, which need no shape
// function.
#ifndef SDK_HOST_BRIDGES_KERNELS_H_
#define SDK_HOST_BRIDGES_KERNELS_H_

#include "sdk/host/bridges/call.h"

// Takes no lock. If the table has no room, the kernel is not kept, and the caller releases it.
OD_MUST_USE od_status kernels_find(const bridge_call *call, od_prepared **out_prepared,
                                   bool *out_is_kept);

#endif  // SDK_HOST_BRIDGES_KERNELS_H_
