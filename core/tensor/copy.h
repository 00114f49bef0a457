// What copy.c and strided_copy.c share.
#ifndef CORE_TENSOR_COPY_H_
#define CORE_TENSOR_COPY_H_

#include "core/tensor/deferred_errors.h"

// Queues a write of `count` elements of a device tensor. `source` is null, or the tensor on the
// same stream that they come from.
OD_MUST_USE od_status write_on_device(od_tensor *target, int64_t count, const od_tensor *source,
                                      device_request request);

// Copies between two tensors of one dtype and shape, on one stream, of which one is not contiguous.
// Strings are copied without their bytes.
OD_MUST_USE od_status copy_strided(od_tensor *target, const od_tensor *source);

#endif  // CORE_TENSOR_COPY_H_
