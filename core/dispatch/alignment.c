#include "core/dispatch/alignment.h"

#include "core/dispatch/next_kernel.h"

bool is_aligned_for(const kernel *self, const od_tensor *tensor) {
  const uint64_t alignment = self->entry->def.alignment;
  if (!alignment || !tensor->count || !dtype_is_plain(tensor->dtype) ||
      tensor->stream != self->stream) {
    return true;
  }
  uint64_t offsets = tensor->stream ? tensor->span.offset : (uintptr_t)tensor->data;
  for (int64_t axis = 0; !(tensor->flags & OD_TENSOR_CONTIGUOUS) && axis < tensor->rank - 1;
       axis++) {
    if (tensor->dims[axis] > 1)
      offsets |= (uint64_t)tensor->strides[axis] * od_dtype_size(tensor->dtype);
  }
  return offsets % alignment == 0;
}

od_status kernel_for_alignment(const kernel *self, const od_tensor *const *inputs,
                               const kernel **out_kernel) {
  *out_kernel = self;
  bool is_aligned = true;
  for (int64_t i = 0; self->next && i < self->node.input_count; i++) {
    is_aligned &= !inputs[i] || is_aligned_for(self, inputs[i]);
  }
  if (is_aligned) return OD_OK;
  const kernel *next;
  OD_TRY(kernel_find_next(self, NEXT_FOR_ALIGNMENT, &next));
  if (next) *out_kernel = next;
  return OD_OK;
}
