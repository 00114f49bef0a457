#include "core/device/allocator.h"

// Bounds the search for the best fit, so that a bin of many small chunks stays cheap.
enum { CANDIDATES_COMPARED = 16 };

static int bin_for(uint64_t bytes) { return 63 - __builtin_clzll(bytes); }

static void mark_free(device_allocator *allocator, device_chunk *chunk) {
  device_chunk **bin = &allocator->bins[bin_for(chunk->span.length)];
  chunk->is_free = true;
  chunk->previous_free = NULL;
  chunk->next_free = *bin;
  if (*bin) (*bin)->previous_free = chunk;
  *bin = chunk;
}

static void mark_taken(device_allocator *allocator, device_chunk *chunk) {
  chunk->is_free = false;
  if (chunk->next_free) chunk->next_free->previous_free = chunk->previous_free;
  if (chunk->previous_free) {
    chunk->previous_free->next_free = chunk->next_free;
  } else {
    allocator->bins[bin_for(chunk->span.length)] = chunk->next_free;
  }
}

static device_chunk *best_fit(const device_allocator *allocator, uint64_t bytes) {
  device_chunk *best = NULL;
  for (int bin = bin_for(bytes); !best && bin < 64; bin++) {
    int compared = 0;
    for (device_chunk *chunk = allocator->bins[bin]; chunk && compared < CANDIDATES_COMPARED;
         chunk = chunk->next_free) {
      if (chunk->span.length < bytes) continue;
      if (!best || chunk->span.length < best->span.length) best = chunk;
      compared++;
    }
  }
  return best;
}

device_chunk *allocator_take(device_allocator *allocator, uint64_t bytes) {
  device_chunk *chunk = best_fit(allocator, bytes);
  if (!chunk) return NULL;
  mark_taken(allocator, chunk);
  // If there is no memory to record the remainder, the chunk is not split.
  device_chunk *rest = chunk->span.length > bytes ? malloc(sizeof *rest) : NULL;
  if (rest) {
    *rest = (device_chunk){
        .span = {chunk->span.handle, chunk->span.offset + bytes, chunk->span.length - bytes},
        .before = chunk,
        .after = chunk->after};
    if (chunk->after) chunk->after->before = rest;
    chunk->after = rest;
    chunk->span.length = bytes;
    mark_free(allocator, rest);
  }
  od_memory_stats *stats = &allocator->stats;
  stats->used_bytes += chunk->span.length;
  if (stats->used_bytes > stats->peak_used_bytes) stats->peak_used_bytes = stats->used_bytes;
  return chunk;
}

static void absorb_next(device_chunk *chunk) {
  device_chunk *next = chunk->after;
  chunk->span.length += next->span.length;
  chunk->after = next->after;
  if (next->after) next->after->before = chunk;
  free(next);
}

void allocator_give_back(device_allocator *allocator, device_chunk *chunk) {
  allocator->stats.used_bytes -= chunk->span.length;
  if (chunk->after && chunk->after->is_free) {
    mark_taken(allocator, chunk->after);
    absorb_next(chunk);
  }
  if (chunk->before && chunk->before->is_free) {
    chunk = chunk->before;
    mark_taken(allocator, chunk);
    absorb_next(chunk);
  }
  mark_free(allocator, chunk);
}

od_status allocator_add_block(device_allocator *allocator, void *handle, uint64_t bytes) {
  device_chunk *block = calloc(1, sizeof *block);
  if (!block) return od_out_of_memory();
  block->span = (od_span){handle, 0, bytes};
  mark_free(allocator, block);
  allocator->stats.reserved_bytes += bytes;
  allocator->stats.device_allocations++;
  return OD_OK;
}

bool allocator_remove_unused_block(device_allocator *allocator, void **out_handle) {
  for (int bin = 0; bin < 64; bin++) {
    for (device_chunk *chunk = allocator->bins[bin]; chunk; chunk = chunk->next_free) {
      if (chunk->before || chunk->after) continue;
      mark_taken(allocator, chunk);
      allocator->stats.reserved_bytes -= chunk->span.length;
      *out_handle = chunk->span.handle;
      free(chunk);
      return true;
    }
  }
  return false;
}
