// Whether tensors share memory.
#include "core/tensor/tensor.h"

static uint64_t start_of(const od_tensor *tensor) {
  return tensor->stream ? tensor->span.offset : (uintptr_t)tensor->data;
}

// The range of addresses from the lowest element to the end of the highest.
static uint64_t extent_of(const od_tensor *tensor, uint64_t *out_start) {
  *out_start = start_of(tensor);
  if (tensor->flags & OD_TENSOR_CONTIGUOUS) return od_tensor_bytes(tensor);
  const int64_t size = (int64_t)od_dtype_size(tensor->dtype);
  int64_t lowest = 0;
  int64_t highest = 0;
  for (int64_t axis = 0; axis < tensor->rank; axis++) {
    const int64_t reach = (tensor->dims[axis] - 1) * tensor->strides[axis] * size;
    *(reach < 0 ? &lowest : &highest) += reach;
  }
  *out_start += (uint64_t)lowest;
  return (uint64_t)(highest - lowest + size);
}

// The bytes from the start of a row to the end of its last element, if every axis whose stride is
// not a multiple of `period` is part of the row. Zero if a stride is negative.
static uint64_t row_bytes(const od_tensor *tensor, int64_t period) {
  const int64_t size = (int64_t)od_dtype_size(tensor->dtype);
  int64_t bytes = size;
  for (int64_t axis = 0; axis < tensor->rank; axis++) {
    const int64_t stride = tensor->strides[axis] * size;
    if (tensor->dims[axis] == 1) continue;
    if (stride < 0) return 0;
    if (stride % period) bytes += (tensor->dims[axis] - 1) * stride;
  }
  return (uint64_t)bytes;
}

// Slices such as the Q and K of one QKV tensor have overlapping extents, but take different parts
// of each period of some stride.
static bool are_interleaved(const od_tensor *a, const od_tensor *b) {
  if ((a->flags | b->flags) & OD_TENSOR_CONTIGUOUS) return false;
  for (int64_t axis = 0; axis < a->rank; axis++) {
    const int64_t period =
        a->dims[axis] > 1 ? a->strides[axis] * (int64_t)od_dtype_size(a->dtype) : 0;
    if (period <= 0) continue;
    const uint64_t a_row = row_bytes(a, period), b_row = row_bytes(b, period);
    const int64_t shift = (int64_t)(start_of(b) - start_of(a)) % period;
    const uint64_t b_first = (uint64_t)(shift < 0 ? shift + period : shift);
    if (a_row && b_row && a_row <= b_first && b_first + b_row <= (uint64_t)period) return true;
  }
  return false;
}

bool tensors_overlap(const od_tensor *a, const od_tensor *b) {
  if (!od_tensor_bytes(a) || !od_tensor_bytes(b) || !a->stream != !b->stream ||
      a->span.handle != b->span.handle || (a->stream && a->stream->device != b->stream->device)) {
    return false;
  }
  uint64_t a_start, b_start;
  const uint64_t a_bytes = extent_of(a, &a_start);
  const uint64_t b_bytes = extent_of(b, &b_start);
  return ranges_overlap(a_start, a_bytes, b_start, b_bytes) && !are_interleaved(a, b);
}

bool tensors_coincide(const od_tensor *a, const od_tensor *b) {
  return a->flags & b->flags & OD_TENSOR_CONTIGUOUS && a->stream == b->stream &&
         a->span.handle == b->span.handle && start_of(a) == start_of(b) && a->count == b->count;
}

// It is false if each stride, from the smallest up, steps past all that the smaller ones reach.
bool tensor_overlaps_itself(const od_tensor *tensor) {
  if (tensor->flags & OD_TENSOR_CONTIGUOUS) return false;
  for (int64_t axis = 0; axis < tensor->rank; axis++) {
    if (tensor->dims[axis] == 1) continue;
    const int64_t stride = llabs(tensor->strides[axis]);
    int64_t reach = 0;
    for (int64_t other = 0; other < tensor->rank; other++) {
      if (other == axis || tensor->dims[other] == 1 || llabs(tensor->strides[other]) > stride)
        continue;
      reach += (tensor->dims[other] - 1) * llabs(tensor->strides[other]);
    }
    if (stride <= reach) return true;
  }
  return false;
}
