// A stream's device memory: the blocks that it takes from the device, and the chunks it gives out.
#include <inttypes.h>

#include "core/base/host_memory.h"
#include "core/base/rcu.h"
#include "core/device/stream.h"

// A new block is half as large as all that the stream has reserved, within these bounds. Devices
// limit the number of allocations, so a large model must need few blocks.
enum { SMALLEST_BLOCK = 4 << 20, LARGEST_SHARED_BLOCK = 256 << 20 };

static void free_block(const core_stream *self, void *handle) {
  device_notify(self->device, &(device_request){.kind = DEVICE_FREE, .handle = handle});
}

void stream_free_unused_blocks(od_stream *stream) {
  core_stream *self = stream_core(stream);
  pthread_mutex_lock(&self->allocator_lock);
  for (void *handle; allocator_remove_unused_block(&self->allocator, &handle);) {
    free_block(self, handle);
  }
  pthread_mutex_unlock(&self->allocator_lock);
}

od_status od_stream_trim_memory(od_stream *stream) {
  if (!stream) return host_memory_trim();
  OD_TRY(stream_lock(stream));
  od_status status = stream_drain(stream);
  if (!status) stream_free_unused_blocks(stream);
  return stream_unlock(stream, status);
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

// If no block has room, adds one. With `is_exact` the new block has just the size that is needed.
static od_status take_chunk(core_stream *self, uint64_t bytes, bool is_exact,
                            device_chunk **out_chunk) {
  od_status status = OD_OK;
  pthread_mutex_lock(&self->allocator_lock);
  while (!status && !(*out_chunk = allocator_take(&self->allocator, bytes))) {
    const uint64_t block_bytes = is_exact ? bytes : preferred_block_bytes(self, bytes);
    void *handle = NULL;
    status = device_call(
        self->device,
        &(device_request){.kind = DEVICE_ALLOCATE, .number = block_bytes, .result = &handle});
    if (status) break;
    status = allocator_add_block(&self->allocator, handle, block_bytes);
    if (status) free_block(self, handle);
  }
  pthread_mutex_unlock(&self->allocator_lock);
  return status;
}

static THREAD_LOCAL held_memory *holder;

void stream_hold_memory(held_memory *held) { holder = held; }

void stream_free_held_memory(held_memory *held) {
  for (device_chunk *chunk; (chunk = held->chunks); stream_free(held->stream, chunk))
    held->chunks = chunk->next_free;
}

// The latest held chunk that has room, and is at most twice too large; or null.
static device_chunk *take_held_chunk(const od_stream *stream, uint64_t bytes) {
  if (!holder || holder->stream != stream) return NULL;
  device_chunk **link = &holder->chunks, *chunk;
  while ((chunk = *link) && chunk->span.length - bytes > bytes) link = &chunk->next_free;
  if (chunk) *link = chunk->next_free;
  return chunk;
}

od_status stream_allocate(od_stream *stream, uint64_t bytes, device_chunk **out_chunk,
                          od_span *out_span) {
  core_stream *self = stream_core(stream);
  const od_device_def *def = &self->device->def;
  OD_TRY(device_check_process(self->device));
  const uint64_t padded = (bytes + def->alignment - 1) & ~(def->alignment - 1);
  if (def->max_allocation && padded > def->max_allocation) {
    return od_errorf(OD_RESOURCE_EXHAUSTED, "%s holds at most %" PRIu64 " bytes in one tensor",
                     self->device->name, def->max_allocation);
  }
  *out_chunk = take_held_chunk(stream, padded);
  od_status status = *out_chunk ? OD_OK : take_chunk(self, padded, false, out_chunk);
  if (od_status_code(status) == OD_RESOURCE_EXHAUSTED) {
    od_status_free(status);
    OD_TRY(od_stream_trim_memory(stream));
    status = take_chunk(self, padded, true, out_chunk);
  }
  OD_TRY(status);
  *out_span = (od_span){(*out_chunk)->span.handle, (*out_chunk)->span.offset, bytes};
  return OD_OK;
}

void stream_free(od_stream *stream, device_chunk *chunk) {
  core_stream *self = stream_core(stream);
  if (device_is_inherited(self->device)) return;
  if (holder && holder->stream == stream) {
    chunk->next_free = holder->chunks;
    holder->chunks = chunk;
    return;
  }
  pthread_mutex_lock(&self->allocator_lock);
  allocator_give_back(&self->allocator, chunk);
  pthread_mutex_unlock(&self->allocator_lock);
}

void od_stream_memory_stats(od_stream *stream, od_memory_stats *stats) {
  od_memory_stats current = stream ? (od_memory_stats){0} : host_memory_stats();
  if (stream && !device_is_inherited(stream_core(stream)->device)) {
    pthread_mutex_lock(&stream_core(stream)->allocator_lock);
    current = stream_core(stream)->allocator.stats;
    pthread_mutex_unlock(&stream_core(stream)->allocator_lock);
  }
  const uint32_t size = current.struct_size = stats->struct_size;
  memset(stats, 0, size);
  memcpy(stats, &current, size < sizeof current ? size : sizeof current);
}
