// Tensors over memory or objects that a plugin or the host owns.
#include <inttypes.h>

#include "core/base/limits.h"
#include "core/device/stream.h"
#include "core/tensor/tensor.h"

// A stride along an axis of size one addresses nothing, so it does not count.
static bool is_row_major(const od_tensor *dense, const int64_t *strides) {
  for (int64_t axis = 0; dense->count && axis < dense->rank; axis++) {
    if (dense->dims[axis] != 1 && strides[axis] != dense->strides[axis]) return false;
  }
  return true;
}

static od_status check_strides(const od_tensor *dense, const int64_t *strides) {
  for (int64_t axis = 0; axis < dense->rank; axis++) {
    int64_t reach;
    if (__builtin_mul_overflow(strides[axis], dense->dims[axis] - 1, &reach) ||
        __builtin_mul_overflow(reach, od_dtype_size(dense->dtype), &reach) ||
        reach > MAX_TENSOR_BYTES || reach < -MAX_TENSOR_BYTES) {
      return od_errorf(OD_INVALID_ARGUMENT,
                       "the stride %" PRId64 " of axis %" PRId64 " reaches beyond 2^47 bytes",
                       strides[axis], axis);
    }
  }
  return OD_OK;
}

static od_status check_borrowed_host_memory(const od_borrowed *borrowed, int64_t count) {
  if (count && !borrowed->data) return od_errorf(OD_INVALID_ARGUMENT, "the data is null");
  const od_dtype dtype = borrowed->dtype;
  const bool is_pair = dtype == OD_COMPLEX64 || dtype == OD_COMPLEX128 || dtype == OD_STRING;
  const uint64_t alignment = od_dtype_bytes(dtype, 1) / (is_pair ? 2 : 1);
  if (!count || ((uintptr_t)borrowed->data & (alignment - 1)) == 0) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT,
                   "%s data must be aligned to %" PRIu64 " bytes, but is at %p",
                   od_dtype_name(dtype), alignment, borrowed->data);
}

// The bytes from the first element to the end of the last.
static od_status measure_on_device(const od_tensor *tensor, uint64_t *out_bytes) {
  *out_bytes = od_tensor_bytes(tensor);
  if (tensor->flags & OD_TENSOR_CONTIGUOUS) return OD_OK;
  int64_t last = 0;
  for (int64_t axis = 0; axis < tensor->rank; axis++) {
    if (tensor->strides[axis] < 0 && tensor->dims[axis] > 1) {
      return od_errorf(OD_INVALID_ARGUMENT, "a stride in device memory cannot be negative");
    }
    last += (tensor->dims[axis] - 1) * tensor->strides[axis];
  }
  *out_bytes = od_dtype_bytes(tensor->dtype, last + 1);
  return OD_OK;
}

static od_status point_at_borrowed(core_tensor *tensor, const od_borrowed *borrowed) {
  od_tensor *visible = &tensor->visible;
  // A tensor's flags may be passed on as they are; the strides decide whether it is contiguous.
  OD_TRY(check_flags(borrowed->flags, OD_TENSOR_READ_ONLY | OD_TENSOR_CONTIGUOUS, "it"));
  visible->flags |= borrowed->flags & OD_TENSOR_READ_ONLY;
  if (borrowed->strides && !is_row_major(visible, borrowed->strides)) {
    if (od_dtype_is_packed(visible->dtype)) {
      return od_errorf(OD_INVALID_ARGUMENT, "a %s tensor must be contiguous",
                       od_dtype_name(visible->dtype));
    }
    OD_TRY(check_strides(visible, borrowed->strides));
    memcpy(tensor->dims_and_strides + visible->rank, borrowed->strides,
           (size_t)visible->rank * sizeof(int64_t));
    visible->flags &= ~(uint64_t)OD_TENSOR_CONTIGUOUS;
  }
  if (!borrowed->stream) {
    // An empty tensor keeps the lender's address if that is aligned, so that the lender can put a
    // guard page there.
    const bool has_address = borrowed->data && (uintptr_t)borrowed->data % sizeof(od_string) == 0;
    visible->data = visible->count || has_address ? borrowed->data : tensor->dims_and_strides;
    return check_borrowed_host_memory(borrowed, visible->count);
  }
  OD_TRY(tensor_require_plain(visible->dtype, borrowed->stream));
  uint64_t bytes;
  OD_TRY(measure_on_device(visible, &bytes));
  if (borrowed->span.length < bytes) {
    return od_errorf(OD_INVALID_ARGUMENT, "the span has %" PRIu64 " bytes, but needs %" PRIu64,
                     borrowed->span.length, bytes);
  }
  if (bytes) visible->span = (od_span){borrowed->span.handle, borrowed->span.offset, bytes};
  visible->stream = stream_retain(borrowed->stream);
  return OD_OK;
}

od_status tensor_borrow(const od_borrowed *given, owner *maker, od_tensor **out_tensor) {
  *out_tensor = NULL;
  od_borrowed borrowed;
  OD_TRY(READ_SIZED(od_borrowed, &borrowed, given));
  int64_t count;
  od_status status = tensor_measure(borrowed.dtype, borrowed.shape, &count);
  core_tensor *tensor = status ? NULL : tensor_new_header(STORAGE_BORROWED, borrowed.shape.rank);
  if (tensor) {
    tensor_set_layout(tensor, borrowed.dtype, borrowed.shape, count);
    status = point_at_borrowed(tensor, &borrowed);
  }
  if (!tensor || status) {
    free(tensor);
    owner_clean_up(maker, borrowed.release, borrowed.user_data);
    return od_status_prefix(status ? status : od_out_of_memory(), "borrowing memory");
  }
  if (borrowed.stream || !(tensor->visible.flags & OD_TENSOR_CONTIGUOUS)) tensor->layout_key = 0;
  tensor->backing = borrowed.user_data;
  tensor->release = borrowed.release;
  tensor->owner = owner_retain(maker);
  *out_tensor = &tensor->visible;
  return OD_OK;
}

od_status od_tensor_borrow(const od_borrowed *borrowed, od_tensor **out_tensor) {
  return tensor_borrow(borrowed, NULL, out_tensor);
}

od_status tensor_wrap_object(od_dtype dtype, const od_object_type *type, void *object, owner *maker,
                             od_tensor **out_tensor) {
  *out_tensor = NULL;
  od_object_type whole;
  OD_TRY(READ_SIZED(od_object_type, &whole, type));
  const bool valid = dtype_is_object(dtype) && whole.name && (dtype == OD_RESOURCE || whole.clone);
  core_tensor *tensor = valid ? tensor_new_header(STORAGE_OBJECT, 0) : NULL;
  if (!tensor) {
    owner_clean_up(maker, whole.destroy, object);
    if (valid) return od_out_of_memory();
    return od_errorf(OD_INVALID_ARGUMENT,
                     "an object needs a named type, and is a resource or a variant with `clone`");
  }
  tensor_set_layout(tensor, dtype, od_shape_of(0, NULL), 1);
  tensor->visible.data = tensor->backing = object;
  tensor->visible.object_type = type;
  tensor->release = whole.destroy;
  tensor->owner = owner_retain(maker);
  if (maker) atomic_fetch_add_explicit(&maker->live_objects, 1, memory_order_relaxed);
  *out_tensor = &tensor->visible;
  return OD_OK;
}
