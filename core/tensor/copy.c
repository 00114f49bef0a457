// Copying elements: within the host, and to and from devices.
#include "core/tensor/copy.h"

static od_status check_writable(const od_tensor *tensor, int64_t first, int64_t count) {
  OD_TRY(tensor_check_range(tensor, first, count));
  if (!(tensor->flags & OD_TENSOR_READ_ONLY)) return OD_OK;
  return od_errorf(OD_FAILED_PRECONDITION, "the target tensor is read-only");
}

od_status write_on_device(od_tensor *target, int64_t count, const od_tensor *source,
                          device_request request) {
  od_stream *stream = target->stream;
  OD_TRY(stream_lock(stream));
  bool is_pending = false;
  fault_record *record = NULL;
  od_status status = source ? tensor_check_faults(source, &is_pending) : OD_OK;
  if (!status && is_pending) status = stream_pending_faults(stream, &record);
  if (!status) status = stream_call(stream, request);
  if (!status) tensor_note_write(target, count, record);
  return stream_unlock(stream, status);
}

// Packed elements, of which the first or the last may share its byte with one that must stay.
static void copy_nibbles(uint8_t *to, int64_t to_first, const uint8_t *from, int64_t from_first,
                         int64_t count) {
  const int64_t whole = (to_first | from_first) % 2 ? 0 : count / 2;
  memmove(to + to_first / 2, from + from_first / 2, (size_t)whole);
  for (int64_t i = 2 * whole; i < count; i++) {
    const int64_t source = from_first + i, target = to_first + i;
    const int nibble = from[source / 2] >> source % 2 * 4 & 15;
    to[target / 2] =
        (uint8_t)((to[target / 2] & 0xf0 >> target % 2 * 4) | nibble << target % 2 * 4);
  }
}

// A device writes whole bytes, so packed elements must not share one with any that must stay.
static od_status check_whole_bytes(const od_tensor *target, int64_t target_first,
                                   int64_t source_first, int64_t count) {
  const od_tensor *root = &tensor_root(target)->visible;
  const bool ends_root = target_first + count == target->count && root->count % 2 &&
                         (target->stream ? target->span.offset + target->span.length ==
                                               root->span.offset + root->span.length
                                         : (char *)target->data + od_tensor_bytes(target) ==
                                               (char *)root->data + od_tensor_bytes(root));
  if (!od_dtype_is_packed(target->dtype) ||
      ((target_first | source_first) % 2 == 0 && (count % 2 == 0 || ends_root))) {
    return OD_OK;
  }
  return od_errorf(OD_UNIMPLEMENTED, "a device can copy %s elements only in whole bytes",
                   od_dtype_name(target->dtype));
}

od_status od_tensor_zero(od_tensor *tensor) {
  OD_TRY(check_writable(tensor, 0, tensor->count));
  if (!tensor->count) return OD_OK;
  if (tensor->stream) {
    OD_TRY(check_whole_bytes(tensor, 0, 0, tensor->count));
    return write_on_device(tensor, tensor->count, NULL,
                           (device_request){.kind = DEVICE_ZERO, .target = tensor->span});
  }
  if (od_dtype_is_packed(tensor->dtype)) {
    memset(tensor->data, 0, (size_t)tensor->count / 2);
    copy_nibbles(tensor->data, tensor->count & ~1, &(uint8_t){0}, 0, tensor->count % 2);
    return OD_OK;
  }
  if (tensor->dtype != OD_STRING) {
    memset(tensor->data, 0, od_tensor_bytes(tensor));
    return OD_OK;
  }
  for (int64_t i = 0; i < tensor->count; i++) ((od_string *)tensor->data)[i] = (od_string){"", 0};
  return OD_OK;
}

// Releases the tensor, and makes it null, if `status` is an error. Returns `status`.
static od_status keep_if_ok(od_status status, od_tensor **tensor) {
  if (status) {
    od_tensor_release(*tensor);
    *tensor = NULL;
  }
  return status;
}

od_status od_tensor_from_data(od_dtype dtype, od_shape shape, const void *data,
                              od_tensor **out_tensor) {
  OD_TRY(od_tensor_allocate(NULL, dtype, shape, out_tensor));
  od_tensor *tensor = *out_tensor;
  if (!tensor->count) return OD_OK;
  if (!data) return keep_if_ok(od_errorf(OD_INVALID_ARGUMENT, "the data is null"), out_tensor);
  memcpy(tensor->data, data, od_tensor_bytes(tensor));
  if (dtype != OD_STRING) return OD_OK;
  return keep_if_ok(tensor_own_strings(tensor, 0, tensor->count, NULL), out_tensor);
}

static od_status upload(od_tensor *target, int64_t count, od_span to, const void *source) {
  return write_on_device(
      target, count, NULL,
      (device_request){.kind = DEVICE_UPLOAD, .target = to, .host_source = source});
}

static od_status download(void *target, const od_tensor *source, od_span from) {
  OD_TRY(stream_download(source->stream, target, from));
  return od_tensor_validate(source);
}

static od_status copy_on_devices(od_tensor *target, od_span to, const od_tensor *source,
                                 od_span from, int64_t count) {
  if (target->stream == source->stream) {
    return write_on_device(target, count, source,
                           (device_request){.kind = DEVICE_COPY, .target = to, .source = from});
  }
  if (target->stream->device == source->stream->device) {
    // A fault record belongs to one stream, so a pending one is settled first.
    OD_TRY(od_tensor_validate(source));
    OD_TRY(stream_copy(target->stream, to, source->stream, from));
    OD_TRY(stream_lock(target->stream));
    tensor_note_write(target, count, NULL);
    return stream_unlock(target->stream, OD_OK);
  }
  void *bytes = malloc(from.length ? from.length : 1);
  if (!bytes) return od_out_of_memory();
  od_status status = download(bytes, source, from);
  if (!status) status = upload(target, count, to, bytes);
  free(bytes);
  return status;
}

od_status od_tensor_copy_elements(od_tensor *target, int64_t target_first, const od_tensor *source,
                                  int64_t source_first, int64_t count) {
  if (target->dtype != source->dtype) {
    return od_errorf(OD_INVALID_ARGUMENT, "cannot copy %s elements into a %s tensor",
                     od_dtype_name(source->dtype), od_dtype_name(target->dtype));
  }
  OD_TRY(check_writable(target, target_first, count));
  OD_TRY(tensor_check_range(source, source_first, count));
  if (!count) return OD_OK;
  if (target->stream || source->stream) {
    OD_TRY(check_whole_bytes(target, target_first, source_first, count));
  } else if (od_dtype_is_packed(source->dtype)) {
    copy_nibbles(target->data, target_first, source->data, source_first, count);
    return OD_OK;
  }
  const uint64_t bytes = od_dtype_bytes(source->dtype, count);
  const uint64_t to_offset = od_dtype_bytes(source->dtype, target_first);
  const uint64_t from_offset = od_dtype_bytes(source->dtype, source_first);
  const od_span to = {target->span.handle, target->span.offset + to_offset, bytes};
  const od_span from = {source->span.handle, source->span.offset + from_offset, bytes};
  if (target->stream && source->stream) return copy_on_devices(target, to, source, from, count);
  if (target->stream) return upload(target, count, to, (char *)source->data + from_offset);
  char *host_target = (char *)target->data + to_offset;
  if (source->stream) return download(host_target, source, from);
  memmove(host_target, (char *)source->data + from_offset, bytes);
  return source->dtype == OD_STRING ? tensor_own_strings(target, target_first, count, NULL) : OD_OK;
}

static od_status make_contiguous(const od_tensor *source, od_tensor **out_tensor) {
  if (source->flags & OD_TENSOR_CONTIGUOUS) {
    *out_tensor = od_tensor_retain(source);
    return OD_OK;
  }
  OD_TRY(od_tensor_allocate(source->stream, source->dtype, od_tensor_shape(source), out_tensor));
  od_status status = copy_strided(*out_tensor, source);
  if (!status && source->dtype == OD_STRING) {
    status = tensor_own_strings(*out_tensor, 0, source->count, NULL);
  }
  return keep_if_ok(status, out_tensor);
}

od_status tensor_assign(od_tensor *target, const od_tensor *source) {
  if (target->flags & OD_TENSOR_CONTIGUOUS) {
    return od_tensor_copy_elements(target, 0, source, 0, source->count);
  }
  od_tensor *near;
  OD_TRY(od_tensor_move_to(source, target->stream, &near));
  od_status status = copy_strided(target, near);
  od_tensor_release(near);
  return status;
}

od_status tensor_clone(const od_tensor *source, od_tensor **out_tensor) {
  if (!(source->flags & OD_TENSOR_CONTIGUOUS)) return make_contiguous(source, out_tensor);
  OD_TRY(od_tensor_allocate(source->stream, source->dtype, od_tensor_shape(source), out_tensor));
  return keep_if_ok(od_tensor_copy_elements(*out_tensor, 0, source, 0, source->count), out_tensor);
}

od_status od_tensor_move_to(const od_tensor *source, od_stream *stream, od_tensor **out_tensor) {
  *out_tensor = NULL;
  if (source->stream == stream) return make_contiguous(source, out_tensor);
  od_tensor *dense;
  OD_TRY(make_contiguous(source, &dense));
  od_status status = od_tensor_allocate(stream, dense->dtype, od_tensor_shape(dense), out_tensor);
  if (!status) status = od_tensor_copy_elements(*out_tensor, 0, dense, 0, dense->count);
  // An empty copy waits too, so that a deferred error is not left for a later caller.
  if (!status && !stream && !dense->count) status = od_stream_synchronize(dense->stream);
  if (!status && !dense->count) status = od_tensor_validate(dense);
  od_tensor_release(dense);
  return keep_if_ok(status, out_tensor);
}
