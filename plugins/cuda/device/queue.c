#include "plugins/cuda/device/queue.h"

od_status queue_create(cuda_queue *self, const cuda_driver *driver) {
  OD_TRY(DRIVER_CALL(driver, cuStreamCreate, &self->own, CU_STREAM_NON_BLOCKING));
  return DRIVER_CALL(driver, cuEventCreate, &self->handover, CU_EVENT_DISABLE_TIMING);
}

void queue_destroy(cuda_queue *self, const cuda_driver *driver) {
  if (self->handover) (void)driver->cuEventDestroy(self->handover);
  if (self->own) (void)driver->cuStreamDestroy(self->own);
}

CUstream queue_current(cuda_queue *self, const cuda_driver *driver) {
  if (self->uses_external) return self->external;
  if (self->own_is_behind) {
    // If neither works the device is lost, which the caller's own call then reports.
    self->own_is_behind = driver->cuStreamWaitEvent(self->own, self->handover, 0) != CUDA_SUCCESS &&
                          driver->cuEventSynchronize(self->handover) != CUDA_SUCCESS;
  }
  return self->own;
}

od_status queue_begin_external(cuda_queue *self, const cuda_driver *driver, CUstream external) {
  if (self->uses_external) {
    return od_errorf(OD_FAILED_PRECONDITION, "calls of with_native_stream cannot nest");
  }
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  OD_TRY(DRIVER_CALL(driver, cuStreamIsCapturing, external, &capture));
  // CUDA lets no event cross into or out of a capture.
  if (capture == CU_STREAM_CAPTURE_STATUS_NONE) {
    if (!self->own_is_behind) OD_TRY(DRIVER_CALL(driver, cuEventRecord, self->handover, self->own));
    OD_TRY(DRIVER_CALL(driver, cuStreamWaitEvent, external, self->handover, 0));
  }
  self->external = external;
  self->uses_external = true;
  self->is_capturing = capture != CU_STREAM_CAPTURE_STATUS_NONE;
  return OD_OK;
}

od_status queue_end_external(cuda_queue *self, const cuda_driver *driver) {
  const bool was_capturing = self->is_capturing;
  self->uses_external = self->is_capturing = false;
  if (was_capturing) return OD_OK;
  self->own_is_behind = true;
  od_status status = DRIVER_CALL(driver, cuEventRecord, self->handover, self->external);
  // Without the event, only a wait keeps the order.
  if (status) (void)driver->cuStreamSynchronize(self->external);
  return status;
}
