// Counts the references that plugins hold to a tensor's memory. A plugin keeps a tensor as a value,
// as a variable does, so no op may write that memory as a `mut` input meanwhile.
#ifndef CORE_TENSOR_PLUGIN_REFERENCES_H_
#define CORE_TENSOR_PLUGIN_REFERENCES_H_

#include "core/tensor/tensor.h"

// Notes a reference that is being given to a plugin, and returns it. Accepts null.
static inline od_tensor *give_to_plugin(od_tensor *tensor) {
  if (tensor)
    atomic_fetch_add_explicit(&tensor_root(tensor)->plugin_references, 1, memory_order_relaxed);
  return tensor;
}

static inline bool is_kept_by_plugin(const od_tensor *tensor) {
  return atomic_load_explicit(&tensor_root(tensor)->plugin_references, memory_order_relaxed) > 0;
}

// The host table's tensor functions. They are the public ones, and also keep the count.
od_status host_tensor_allocate(od_stream *stream, od_dtype dtype, od_shape shape,
                               od_tensor **out_tensor);
od_status host_tensor_view(const od_tensor *source, int64_t first, od_shape shape,
                           od_tensor **out_tensor);
od_status host_tensor_move_to(const od_tensor *source, od_stream *stream, od_tensor **out_tensor);
od_tensor *host_tensor_retain(const od_tensor *tensor);
void host_tensor_release(od_tensor *tensor);

#endif  // CORE_TENSOR_PLUGIN_REFERENCES_H_
