#include "core/dispatch/alignment.h"

#include "core/dispatch/select.h"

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

static od_status make_next(const kernel *self) {
  arena memory = {0};
  next_kernel *made = ARENA_NEW(&memory, next_kernel, 1);
  if (!made) return od_out_of_memory();
  made->memory = memory;
  const kernel_request request = {.node = &self->node,
                                  .stream = self->stream,
                                  .flags = OD_NO_FALLBACK,
                                  .is_for_any_alignment = true};
  kernel *chosen;
  const dispatch_section section = dispatch_enter(self->dispatcher);
  od_status status =
      dispatch_leave(section, select_kernel(self->dispatcher, &made->memory, &request, &chosen));
  if (!status) made->kernel = chosen;
  if (od_status_code(status) == OD_NOT_FOUND) {
    od_status_free(status);
    status = OD_OK;
  }
  next_kernel *none = NULL;
  if (status || !atomic_compare_exchange_strong(self->next, &none, made)) arena_free(&made->memory);
  return status;
}

od_status kernel_for_alignment(const kernel *self, const od_tensor *const *inputs,
                               const kernel **out_kernel) {
  *out_kernel = self;
  bool is_aligned = true;
  for (int64_t i = 0; self->next && i < self->node.input_count; i++) {
    is_aligned &= !inputs[i] || is_aligned_for(self, inputs[i]);
  }
  if (is_aligned) return OD_OK;
  if (!atomic_load(self->next)) OD_TRY(kernel_error(self, make_next(self)));
  if (atomic_load(self->next)->kernel) *out_kernel = atomic_load(self->next)->kernel;
  return OD_OK;
}
