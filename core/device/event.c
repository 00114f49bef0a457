#include "core/base/exit_watch.h"
#include "core/device/stream.h"

struct od_event {
  od_stream *stream;  // Null for the CPU, where an event is reached at once.
  device *device;
  void *handle;
};

od_status od_event_record(od_stream *stream, od_event **out_event) {
  od_event *event = *out_event = calloc(1, sizeof *event);
  if (!event) return od_out_of_memory();
  if (!stream) return OD_OK;
  core_stream *core = stream_core(stream);
  const od_device_def *def = &core->device->def;
  pthread_mutex_lock(&core->lock);
  od_status status = def->event_record(def->user_data, stream->handle, &event->handle);
  pthread_mutex_unlock(&core->lock);
  if (status) {
    free(event);
    *out_event = NULL;
    return device_error(core->device, status);
  }
  event->stream = stream_retain(stream);
  event->device = core->device;
  return OD_OK;
}

od_status od_event_query(od_event *event, uint8_t *out_reached) {
  *out_reached = !event->stream;
  if (!event->stream) return OD_OK;
  const od_device_def *def = &event->device->def;
  return device_error(event->device, def->event_query(def->user_data, event->handle, out_reached));
}

od_status od_event_synchronize(od_event *event) {
  if (!event->stream) return OD_OK;
  const od_device_def *def = &event->device->def;
  return device_error(event->device, def->event_synchronize(def->user_data, event->handle));
}

od_status od_stream_wait(od_stream *stream, od_event *event) {
  if (stream == event->stream) return OD_OK;
  core_stream *core = stream_core(stream);
  if (!core || core->device != event->device) return od_event_synchronize(event);
  const od_device_def *def = &core->device->def;
  pthread_mutex_lock(&core->lock);
  od_status status = def->stream_wait(def->user_data, stream->handle, event->handle);
  pthread_mutex_unlock(&core->lock);
  return device_error(core->device, status);
}

void od_event_release(od_event *event) {
  if (event && event->stream && !exit_watch_has_fired()) {
    event->device->def.event_destroy(event->device->def.user_data, event->handle);
    od_stream_release(event->stream);
  }
  free(event);
}
