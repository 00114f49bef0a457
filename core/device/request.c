#include "core/device/request.h"

typedef struct addressed_request {
  const od_device_def *def;
  const device_request *request;
} addressed_request;

static od_status run_callback(void *untyped) {
  const od_device_def *def = ((addressed_request *)untyped)->def;
  const device_request *args = ((addressed_request *)untyped)->request;
  void *data = def->user_data;
  switch (args->kind) {
    case DEVICE_OPEN:
      return def->open ? def->open(data) : OD_OK;
    case DEVICE_EXTENSION:
      if (!def->extension) return OD_OK;
      *(const void **)args->result =
          def->extension(data, args->host_source, (uint32_t)args->number);
      return OD_OK;
    case DEVICE_ALLOCATE:
      return def->allocate(data, args->number, args->result);
    case DEVICE_FREE:
      def->free(data, args->handle);
      return OD_OK;
    case DEVICE_STREAM_CREATE:
      return def->stream_create(data, args->result);
    case DEVICE_STREAM_DESTROY:
      def->stream_destroy(data, args->stream);
      return OD_OK;
    case DEVICE_UPLOAD:
      return def->upload(data, args->stream, args->target, args->host_source);
    case DEVICE_COPY:
      return def->copy(data, args->stream, args->target, args->source);
    case DEVICE_COPY_STRIDED:
      return def->copy_strided ? def->copy_strided(data, args->stream, args->host_source)
                               : od_errorf(OD_UNIMPLEMENTED, "it has no strided copy");
    case DEVICE_ZERO:
      return def->zero(data, args->stream, args->target);
    case DEVICE_DOWNLOAD:
      return def->download(data, args->stream, args->result, args->source);
    case DEVICE_FLUSH:
      return def->flush ? def->flush(data, args->stream) : OD_OK;
    case DEVICE_SYNCHRONIZE:
      return def->synchronize(data, args->stream, args->result);
    case DEVICE_EVENT_RECORD:
      return def->event_record(data, args->stream, args->result);
    case DEVICE_EVENT_QUERY:
      return def->event_query(data, args->handle, args->result);
    case DEVICE_EVENT_SYNCHRONIZE:
      return def->event_synchronize(data, args->handle);
    case DEVICE_STREAM_WAIT:
      return def->stream_wait(data, args->stream, args->handle);
    case DEVICE_EVENT_DESTROY:
      def->event_destroy(data, args->handle);
      return OD_OK;
    case DEVICE_CAPTURE_BEGIN:
      return def->capture_begin(data, args->stream);
    case DEVICE_CAPTURE_END:
      return def->capture_end(data, args->stream, args->result);
    case DEVICE_GRAPH_LAUNCH:
      return def->graph_launch(data, args->stream, args->handle);
    case DEVICE_GRAPH_DESTROY:
      def->graph_destroy(data, args->handle);
      return OD_OK;
  }
  __builtin_unreachable();
}

od_status device_call(const device *self, const device_request *request) {
  OD_TRY(device_check_process(self));
  od_status status =
      owner_call(self->owner, run_callback, &(addressed_request){&self->def, request});
  return status ? od_status_prefix(status, "%s", self->name) : OD_OK;
}
