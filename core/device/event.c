#include "core/base/exit_watch.h"
#include "core/device/stream.h"

struct od_event {
  od_stream *stream;  // Null for the CPU, where an event is reached at once.
  void *handle;
};

static const device *device_of(const od_event *event) { return stream_core(event->stream)->device; }

od_status od_event_record(od_stream *stream, od_event **out_event) {
  od_event *event = *out_event = calloc(1, sizeof *event);
  if (!event) return od_out_of_memory();
  if (!stream) return OD_OK;
  od_status status =
      stream_call(stream, (device_request){.kind = DEVICE_EVENT_RECORD, .result = &event->handle});
  if (status) {
    free(event);
    *out_event = NULL;
    return status;
  }
  event->stream = stream_retain(stream);
  return OD_OK;
}

od_status od_event_query(od_event *event, uint8_t *out_reached) {
  *out_reached = !event->stream;
  if (!event->stream) return OD_OK;
  const device_request request = {
      .kind = DEVICE_EVENT_QUERY, .handle = event->handle, .result = out_reached};
  return device_call(device_of(event), &request);
}

od_status od_event_synchronize(od_event *event) {
  if (!event->stream) return OD_OK;
  return device_call(device_of(event),
                     &(device_request){.kind = DEVICE_EVENT_SYNCHRONIZE, .handle = event->handle});
}

od_status od_stream_wait(od_stream *stream, od_event *event) {
  if (stream == event->stream) return OD_OK;
  if (!stream || !event->stream || stream->device != event->stream->device) {
    return od_event_synchronize(event);
  }
  return stream_call(stream, (device_request){.kind = DEVICE_STREAM_WAIT, .handle = event->handle});
}

void od_event_release(od_event *event) {
  if (event && event->stream && !exit_watch_has_fired()) {
    device_notify(device_of(event),
                  &(device_request){.kind = DEVICE_EVENT_DESTROY, .handle = event->handle});
    stream_release(event->stream);
  }
  free(event);
}
