#include "core/tensor/plugin_references.h"

#include "opdock/tensor.h"

static od_status given(od_status status, od_tensor *const *tensor) {
  if (!status) give_to_plugin(*tensor);
  return status;
}

od_status host_tensor_allocate(od_stream *stream, od_dtype dtype, od_shape shape,
                               od_tensor **out_tensor) {
  return given(od_tensor_allocate(stream, dtype, shape, out_tensor), out_tensor);
}

od_status host_tensor_view(const od_tensor *source, int64_t first, od_shape shape,
                           od_tensor **out_tensor) {
  return given(od_tensor_view(source, first, shape, out_tensor), out_tensor);
}

od_status host_tensor_move_to(const od_tensor *source, od_stream *stream, od_tensor **out_tensor) {
  return given(od_tensor_move_to(source, stream, out_tensor), out_tensor);
}

od_tensor *host_tensor_retain(const od_tensor *tensor) {
  return give_to_plugin(od_tensor_retain(tensor));
}

// A host's own kernel may also release a reference that it got from the public functions.
void host_tensor_release(od_tensor *tensor) {
  if (tensor && is_kept_by_plugin(tensor)) {
    atomic_fetch_sub_explicit(&tensor_root(tensor)->plugin_references, 1, memory_order_relaxed);
  }
  od_tensor_release(tensor);
}
