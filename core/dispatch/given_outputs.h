// Outputs that the caller provides. The kernel writes straight into one where that is safe, and
// otherwise its result is copied there afterwards.
#ifndef CORE_DISPATCH_GIVEN_OUTPUTS_H_
#define CORE_DISPATCH_GIVEN_OUTPUTS_H_

#include "core/dispatch/call.h"

// Fails unless each given output fits the node, can be written, and overlaps no other.
OD_MUST_USE od_status given_outputs_check(const bound_node *node, od_tensor *const *given);

// Whether the kernel can write output `index` straight into the given tensor.
bool given_output_is_direct(const kernel_call *call, int64_t index);

// Copies into each given output the result that is not there already. It may replace a result by
// a copy.
OD_MUST_USE od_status given_outputs_fill(od_tensor *const *given, od_tensor **results,
                                         int64_t count);

// "SIDE INDEX must be DTYPE SHAPE, but is ...". `actual` may be null.
__attribute__((returns_nonnull)) OD_MUST_USE od_status argument_mismatch(
    const char *side, int64_t index, od_dtype dtype, od_shape shape, const od_tensor *actual);

static inline bool argument_fits(const od_tensor *tensor, od_dtype dtype, od_shape shape) {
  return tensor && tensor->dtype == dtype && od_shapes_compatible(od_tensor_shape(tensor), shape);
}

#endif  // CORE_DISPATCH_GIVEN_OUTPUTS_H_
