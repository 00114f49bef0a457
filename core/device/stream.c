#include "core/device/stream.h"

#include <inttypes.h>

#include "core/base/exit_watch.h"

// Blocks grow with what is reserved already, so that a large model needs few of them: devices
// limit the number of allocations.
enum { SMALLEST_BLOCK = 4 << 20, LARGEST_SHARED_BLOCK = 256 << 20 };

od_status stream_open(device *owner, od_stream **out_stream) {
  OD_TRY(device_open(owner));
  core_stream *self = calloc(1, sizeof *self);
  if (!self) return od_out_of_memory();
  self->visible = (od_stream){.struct_size = sizeof(od_stream), .device = &owner->visible};
  od_status status = owner->def.stream_create(owner->def.user_data, &self->visible.handle);
  if (status) {
    free(self);
    return device_error(owner, status);
  }
  self->device = owner;
  refcount_add(&owner->references);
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

// Takes the lock, and returns the device's callbacks.
static const od_device_def *enter(od_stream *stream) {
  pthread_mutex_lock(&stream_core(stream)->lock);
  return &stream_core(stream)->device->def;
}

static od_status leave(od_stream *stream, od_status callback_status) {
  pthread_mutex_unlock(&stream_core(stream)->lock);
  return device_error(stream_core(stream)->device, callback_status);
}

// Waits even after a failure, so that a download never writes late.
static od_status wait_and_leave(od_stream *stream, od_status earlier) {
  device *owner = stream_core(stream)->device;
  uint32_t fault = 0;
  od_status status = owner->def.synchronize(owner->def.user_data, stream->handle, &fault);
  if (earlier) od_status_free(status);
  OD_TRY(leave(stream, earlier ? earlier : status));
  return device_fault_error(owner, fault);
}

od_status od_stream_synchronize(od_stream *stream) {
  if (!stream) return OD_OK;
  enter(stream);
  return wait_and_leave(stream, OD_OK);
}

od_status stream_download(od_stream *stream, void *target, od_span source) {
  const od_device_def *def = enter(stream);
  return wait_and_leave(stream, def->download(def->user_data, stream->handle, target, source));
}

od_status stream_upload(od_stream *stream, od_span target, const void *source) {
  const od_device_def *def = enter(stream);
  return leave(stream, def->upload(def->user_data, stream->handle, target, source));
}

od_status stream_zero(od_stream *stream, od_span target) {
  const od_device_def *def = enter(stream);
  return leave(stream, def->zero(def->user_data, stream->handle, target));
}

od_status stream_flush(od_stream *stream) {
  const od_device_def *def = enter(stream);
  return leave(stream, def->flush ? def->flush(def->user_data, stream->handle) : OD_OK);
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
  const od_device_def *def = enter(target_stream);
  OD_TRY(leave(target_stream, def->copy(def->user_data, target_stream->handle, target, source)));
  // The source's memory may be reused by its own stream only once the copy has read it.
  return follow(source_stream, target_stream);
}

static od_status wait_for_queued_work(od_stream *stream) {
  od_event *event;
  OD_TRY(od_event_record(stream, &event));
  od_status status = od_event_synchronize(event);
  od_event_release(event);
  return status;
}

void stream_drain(od_stream *stream) { od_status_free(wait_for_queued_work(stream)); }

// The stream must be idle, and stay so.
static void free_unused_blocks(core_stream *self) {
  const od_device_def *def = &self->device->def;
  pthread_mutex_lock(&self->allocator_lock);
  for (void *handle; allocator_remove_unused_block(&self->allocator, &handle);) {
    def->free(def->user_data, handle);
  }
  pthread_mutex_unlock(&self->allocator_lock);
}

od_status od_stream_trim_memory(od_stream *stream) {
  if (!stream) return OD_OK;
  enter(stream);
  od_status status = wait_for_queued_work(stream);
  if (!status) free_unused_blocks(stream_core(stream));
  pthread_mutex_unlock(&stream_core(stream)->lock);
  return status;
}

void od_stream_release(od_stream *stream) {
  core_stream *self = stream_core(stream);
  if (!self || !refcount_drop(&self->references) || exit_watch_has_fired()) return;
  od_status_free(od_stream_synchronize(stream));
  free_unused_blocks(self);
  self->device->def.stream_destroy(self->device->def.user_data, stream->handle);
  device_release(self->device);
  pthread_mutex_destroy(&self->lock);
  pthread_mutex_destroy(&self->allocator_lock);
  free(self);
}

static uint64_t preferred_block_bytes(const core_stream *self, uint64_t needed) {
  const od_device_def *def = &self->device->def;
  uint64_t bytes = self->allocator.stats.reserved_bytes / 2;
  if (bytes < SMALLEST_BLOCK) bytes = SMALLEST_BLOCK;
  if (bytes > LARGEST_SHARED_BLOCK) bytes = LARGEST_SHARED_BLOCK;
  if (def->max_allocation && bytes > def->max_allocation) bytes = def->max_allocation;
  bytes &= ~(def->alignment - 1);
  return bytes > needed ? bytes : needed;
}

// If no block has room, adds one: of just the size needed if `frugal`.
static od_status take_chunk(core_stream *self, uint64_t bytes, bool frugal,
                            device_chunk **out_chunk) {
  const od_device_def *def = &self->device->def;
  od_status status = OD_OK;
  pthread_mutex_lock(&self->allocator_lock);
  while (!status && !(*out_chunk = allocator_take(&self->allocator, bytes))) {
    const uint64_t block_bytes = frugal ? bytes : preferred_block_bytes(self, bytes);
    void *handle = NULL;
    status = def->allocate(def->user_data, block_bytes, &handle);
    if (status) break;
    status = allocator_add_block(&self->allocator, handle, block_bytes);
    if (status) def->free(def->user_data, handle);
  }
  pthread_mutex_unlock(&self->allocator_lock);
  return status;
}

od_status stream_allocate(od_stream *stream, uint64_t bytes, device_chunk **out_chunk,
                          od_span *out_span) {
  core_stream *self = stream_core(stream);
  const od_device_def *def = &self->device->def;
  const uint64_t padded = (bytes + def->alignment - 1) & ~(def->alignment - 1);
  if (def->max_allocation && padded > def->max_allocation) {
    return od_errorf(OD_RESOURCE_EXHAUSTED, "%s holds at most %" PRIu64 " bytes in one tensor",
                     self->device->name, def->max_allocation);
  }
  od_status status = take_chunk(self, padded, false, out_chunk);
  if (od_status_code(status) == OD_RESOURCE_EXHAUSTED) {
    od_status_free(status);
    OD_TRY(od_stream_trim_memory(stream));
    status = take_chunk(self, padded, true, out_chunk);
  }
  if (status) return device_error(self->device, status);
  *out_span = (od_span){(*out_chunk)->span.handle, (*out_chunk)->span.offset, bytes};
  return OD_OK;
}

void stream_free(od_stream *stream, device_chunk *chunk) {
  core_stream *self = stream_core(stream);
  pthread_mutex_lock(&self->allocator_lock);
  allocator_give_back(&self->allocator, chunk);
  pthread_mutex_unlock(&self->allocator_lock);
}

void od_stream_memory_stats(od_stream *stream, od_memory_stats *stats) {
  od_memory_stats current = {0};
  if (stream) {
    pthread_mutex_lock(&stream_core(stream)->allocator_lock);
    current = stream_core(stream)->allocator.stats;
    pthread_mutex_unlock(&stream_core(stream)->allocator_lock);
  }
  const uint32_t size = current.struct_size = stats->struct_size;
  memset(stats, 0, size);
  memcpy(stats, &current, size < sizeof current ? size : sizeof current);
}

const void *od_stream_extension(od_stream *stream, const char *name, uint32_t revision) {
  const od_device_def *def = stream ? &stream_core(stream)->device->def : NULL;
  return def && def->extension ? def->extension(def->user_data, name, revision) : NULL;
}
