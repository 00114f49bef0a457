// Copying into and out of strided layouts.
#include "core/base/limits.h"
#include "core/tensor/copy.h"

static inline void copy_row(char *to, int64_t to_step, const char *from, int64_t from_step,
                            int64_t count, size_t size) {
  for (int64_t i = 0; i < count; i++) memcpy(to + i * to_step, from + i * from_step, size);
}

// The layouts are those of the tensors, and the memory is on the host. A strided tensor is not
// empty, and has at least one axis.
static void copy_on_host(char *to, const od_tensor *target, const char *from,
                         const od_tensor *source) {
  const int64_t size = (int64_t)od_dtype_size(source->dtype);
  const int64_t last = source->rank - 1;
  const int64_t width = source->dims[last];
  const int64_t to_step = width == 1 ? size : target->strides[last] * size;
  const int64_t from_step = width == 1 ? size : source->strides[last] * size;
  int64_t position[MAX_RANK] = {0};
  for (;;) {
    if (to_step == size && from_step == size) {
      memcpy(to, from, (size_t)(width * size));
    } else if (size == 4) {  // With a constant size, each copy is one move.
      copy_row(to, to_step, from, from_step, width, 4);
    } else {
      copy_row(to, to_step, from, from_step, width, (size_t)size);
    }
    int64_t axis = last - 1;
    for (; axis >= 0 && position[axis] == source->dims[axis] - 1; axis--) {
      to -= position[axis] * target->strides[axis] * size;
      from -= position[axis] * source->strides[axis] * size;
      position[axis] = 0;
    }
    if (axis < 0) return;
    position[axis]++;
    to += target->strides[axis] * size;
    from += source->strides[axis] * size;
  }
}

// A strided target is downloaded too, so that what lies between its elements is written back.
static od_status copy_through_host(od_tensor *target, const od_tensor *source, char *to,
                                   char *from) {
  OD_TRY(stream_download(source->stream, from, source->span));
  OD_TRY(od_tensor_validate(source));
  if (!(target->flags & OD_TENSOR_CONTIGUOUS)) {
    OD_TRY(stream_download(target->stream, to, target->span));
  }
  copy_on_host(to, target, from, source);
  return write_on_device(
      target, target->count, NULL,
      (device_request){.kind = DEVICE_UPLOAD, .target = target->span, .host_source = to});
}

od_status copy_strided(od_tensor *target, const od_tensor *source) {
  if (!source->stream) {
    copy_on_host(target->data, target, source->data, source);
    return OD_OK;
  }
  const od_strided_copy copy = {.struct_size = sizeof copy,
                                .element_bytes = (uint32_t)od_dtype_size(source->dtype),
                                .shape = od_tensor_shape(source),
                                .target = target->span,
                                .target_strides = target->strides,
                                .source = source->span,
                                .source_strides = source->strides};
  od_status status =
      write_on_device(target, target->count, source,
                      (device_request){.kind = DEVICE_COPY_STRIDED, .host_source = &copy});
  if (od_status_code(status) != OD_UNIMPLEMENTED) return status;
  od_status_free(status);
  char *buffer = malloc(target->span.length + source->span.length);
  if (!buffer) return od_out_of_memory();
  status = copy_through_host(target, source, buffer, buffer + target->span.length);
  free(buffer);
  return status;
}
