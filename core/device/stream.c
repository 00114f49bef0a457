#include "core/device/stream.h"

#include "core/base/exit_watch.h"

od_status stream_open(device *parent, od_stream **out_stream) {
  OD_TRY(device_open(parent));
  core_stream *self = calloc(1, sizeof *self);
  if (!self) return od_out_of_memory();
  self->visible = (od_stream){.struct_size = sizeof(od_stream), .device = &parent->visible};
  od_status status = device_call(
      parent, &(device_request){.kind = DEVICE_STREAM_CREATE, .result = &self->visible.handle});
  if (status) {
    free(self);
    return status;
  }
  self->device = parent;
  refcount_add(&parent->references);
  atomic_init(&self->references, 1);
  pthread_mutexattr_t recursive;
  pthread_mutexattr_init(&recursive);
  pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
  pthread_mutex_init(&self->lock, &recursive);
  pthread_mutexattr_destroy(&recursive);
  pthread_mutex_init(&self->allocator_lock, NULL);
  *out_stream = &self->visible;
  return OD_OK;
}

od_status od_stream_create(od_stream *sibling, od_stream **out_stream) {
  *out_stream = NULL;
  return sibling ? stream_open(stream_core(sibling)->device, out_stream) : OD_OK;
}

void stream_release(od_stream *stream) {
  core_stream *self = stream_core(stream);
  if (!self || !refcount_drop(&self->references) || exit_watch_has_fired() ||
      device_is_inherited(self->device)) {
    return;
  }
  od_status_free(od_stream_synchronize(stream));
  stream_free_unused_blocks(stream);
  device_notify(self->device,
                &(device_request){.kind = DEVICE_STREAM_DESTROY, .stream = stream->handle});
  device_release(self->device);
  pthread_mutex_destroy(&self->lock);
  pthread_mutex_destroy(&self->allocator_lock);
  free(self);
}

typedef struct release_callback {
  void (*run)(void *);
  void *argument;
} release_callback;

static void run_release_callback(void *untyped) {
  const release_callback *self = untyped;
  if (self->run) self->run(self->argument);
}

bool stream_on_host_release(od_stream *stream, void (*callback)(void *), void *argument) {
  core_stream *self = stream_core(stream);
  if (device_is_inherited(self->device)) return false;
  pthread_mutex_lock(&self->allocator_lock);
  release_callback *added =
      self->host_has_released ? NULL : ARENA_NEW(&self->release_callbacks, release_callback, 1);
  // The callback is filled in afterwards, because an arena that is out of memory runs a clean-up at
  // once.
  od_status status =
      added ? arena_defer(&self->release_callbacks, run_release_callback, added) : OD_OK;
  const bool is_added = added && !status;
  if (is_added) *added = (release_callback){callback, argument};
  pthread_mutex_unlock(&self->allocator_lock);
  od_status_free(status);
  return is_added;
}

void od_stream_release(od_stream *stream) {
  core_stream *self = stream_core(stream);
  if (!self || device_is_inherited(self->device)) return;
  pthread_mutex_lock(&self->allocator_lock);
  self->host_has_released = true;
  pthread_mutex_unlock(&self->allocator_lock);
  arena_free(&self->release_callbacks);
  stream_release(stream);
}

od_status stream_lock(od_stream *stream) {
  OD_TRY(device_check_process(stream_core(stream)->device));
  pthread_mutex_lock(&stream_core(stream)->lock);
  return OD_OK;
}

od_status stream_call(od_stream *stream, device_request request) {
  OD_TRY(stream_lock(stream));
  request.stream = stream->handle;
  return stream_unlock(stream, device_call(stream_core(stream)->device, &request));
}

od_status stream_pending_faults(od_stream *stream, fault_record **out_record) {
  fault_record **pending = &stream_core(stream)->pending_faults;
  if (!*pending) {
    *pending = calloc(1, sizeof **pending);
    if (!*pending) return od_out_of_memory();
    atomic_init(&(*pending)->references, 1);
    (*pending)->is_pending = true;
  }
  *out_record = *pending;
  return OD_OK;
}

od_status od_stream_synchronize(od_stream *stream) {
  if (!stream) return OD_OK;
  core_stream *self = stream_core(stream);
  OD_TRY(stream_lock(stream));
  uint32_t fault = 0;
  od_status status =
      stream_call(stream, (device_request){.kind = DEVICE_SYNCHRONIZE, .result = &fault});
  if (!status) status = device_fault_error(self->device, fault);
  fault_record *record = self->pending_faults;
  if (record) {
    record->is_pending = false;
    if (status) record->error = od_errorf(status->code, "%s", status->message);
    fault_record_release(record);
    self->pending_faults = NULL;
  }
  return stream_unlock(stream, status);
}

od_status stream_download(od_stream *stream, void *target, od_span source) {
  OD_TRY(stream_lock(stream));
  od_status status = stream_call(
      stream, (device_request){.kind = DEVICE_DOWNLOAD, .result = target, .source = source});
  // It waits even after a failure, so that a download never writes late.
  keep_first_error(&status, od_stream_synchronize(stream));
  return stream_unlock(stream, status);
}

// Makes the later work of `follower` wait for all that `leader` has queued.
static od_status follow(od_stream *follower, od_stream *leader) {
  if (follower == leader) return OD_OK;
  od_event *event;
  OD_TRY(od_event_record(leader, &event));
  od_status status = od_stream_wait(follower, event);
  od_event_release(event);
  return status;
}

od_status stream_copy(od_stream *target_stream, od_span target, od_stream *source_stream,
                      od_span source) {
  OD_TRY(follow(target_stream, source_stream));
  OD_TRY(stream_call(target_stream,
                     (device_request){.kind = DEVICE_COPY, .target = target, .source = source}));
  // The source's memory may be reused by its own stream only once the copy has read it.
  return follow(source_stream, target_stream);
}

od_status stream_drain(od_stream *stream) { return follow(NULL, stream); }

const void *od_stream_extension(od_stream *stream, const char *name, uint32_t revision) {
  const void *extension = NULL;
  if (!stream) return NULL;
  const device_request request = {
      .kind = DEVICE_EXTENSION, .host_source = name, .number = revision, .result = &extension};
  device_notify(stream_core(stream)->device, &request);
  return extension;
}
