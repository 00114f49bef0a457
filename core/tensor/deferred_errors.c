#include "core/tensor/deferred_errors.h"

static void replace_record(core_tensor *tensor, fault_record *record) {
  fault_record_release(atomic_exchange(&tensor->faults, fault_record_retain(record)));
}

od_status tensor_check_faults(const od_tensor *tensor, bool *is_pending) {
  const fault_record *records[] = {atomic_load(&tensor_core(tensor)->faults),
                                   atomic_load(&tensor_root(tensor)->faults)};
  for (size_t i = 0; i < sizeof records / sizeof *records; i++) {
    if (!records[i]) continue;
    *is_pending |= records[i]->is_pending;
    const od_error *error = records[i]->error;
    if (!error) continue;
    return od_errorf(error->code, "%s (this earlier error left the tensor invalid)",
                     error->message);
  }
  return OD_OK;
}

// Writing a part cannot make the rest valid.
static void note_write(core_tensor *tensor, int64_t count, fault_record *record) {
  const fault_record *earlier = atomic_load(&tensor->faults);
  if (earlier == record) return;
  if (count == tensor->visible.count || (record && !(earlier && earlier->error))) {
    replace_record(tensor, record);
  }
}

void tensor_note_write(od_tensor *tensor, int64_t count, fault_record *record) {
  note_write(tensor_root(tensor), count, record);
  if (tensor_core(tensor) != tensor_root(tensor)) note_write(tensor_core(tensor), count, NULL);
}

od_status tensor_depend_on(od_tensor **tensor, fault_record *record) {
  bool is_pending = false;
  OD_TRY(tensor_check_faults(*tensor, &is_pending));
  // A stream has one pending record at a time.
  if (is_pending) return OD_OK;
  if (!tensor_is_exclusive(*tensor)) {
    od_tensor *view;
    OD_TRY(od_tensor_view(*tensor, 0, od_tensor_shape(*tensor), &view));
    od_tensor_release(*tensor);
    *tensor = view;
  }
  replace_record(tensor_core(*tensor), record);
  return OD_OK;
}

od_status od_tensor_validate(const od_tensor *tensor) {
  od_stream *stream = tensor->stream;
  if (!stream) return OD_OK;
  OD_TRY(stream_lock(stream));
  bool is_pending = false;
  od_status status = tensor_check_faults(tensor, &is_pending);
  if (!status && is_pending) status = od_stream_synchronize(stream);
  return stream_unlock(stream, status);
}
