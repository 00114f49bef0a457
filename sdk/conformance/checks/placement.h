// Tensors laid out so that a kernel's mistakes show: against guard pages in host memory, and
// between guard values on a device.
#ifndef SDK_CONFORMANCE_CHECKS_PLACEMENT_H_
#define SDK_CONFORMANCE_CHECKS_PLACEMENT_H_

#include "sdk/conformance/host/proxy.h"

typedef struct placed {
  od_tensor *tensor;
  const od_tensor *source;  // Null for an output.
  int64_t index;
  guarded *memory;   // In host memory; the tensor owns it.
  od_tensor *whole;  // On a device: the tensor and its margins,
  int64_t margin;    // each of this many elements.
} placed;

// Both follow `proxy.poison` and `proxy.ends_at_guard`. A strided input has gaps between its
// elements, which in host memory are also backwards. A packed one is never strided.
placed place_input(const od_tensor *source, int64_t index, od_stream *stream, bool is_strided);
placed place_output(od_dtype dtype, od_shape shape, int64_t index, od_stream *stream);

// Fails the job if the guard values have changed or, unless it `may_change`, the input has.
void placed_verify(const placed *self, bool may_change);

// Accepts all zeros.
void placed_release(placed *self);

#endif  // SDK_CONFORMANCE_CHECKS_PLACEMENT_H_
