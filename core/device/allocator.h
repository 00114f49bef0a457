// Divides large blocks of device memory into chunks, by best fit, and merges free neighbours.
//
// Each stream has its own allocator. A chunk can be reused as soon as its tensor is released, even
// with work on it still queued, because whatever uses it next is queued behind that work.
//
// The allocator only tracks ranges. The stream calls the device, and does the locking.
#ifndef CORE_DEVICE_ALLOCATOR_H_
#define CORE_DEVICE_ALLOCATOR_H_

#include "opdock/stream.h"

typedef struct device_chunk {
  od_span span;
  bool is_free;
  struct device_chunk *before, *after;             // Its neighbours in the block.
  struct device_chunk *previous_free, *next_free;  // In its bin.
} device_chunk;

// All zeros is empty.
typedef struct device_allocator {
  device_chunk *bins[64];  // Free chunks, by the highest bit of their length.
  od_memory_stats stats;
} device_allocator;

// A chunk of `bytes`, or null if no block has room.
device_chunk *allocator_take(device_allocator *allocator, uint64_t bytes);

void allocator_give_back(device_allocator *allocator, device_chunk *chunk);

OD_MUST_USE od_status allocator_add_block(device_allocator *allocator, void *handle,
                                          uint64_t bytes);

// Forgets one block of which nothing is in use; false if there is none.
bool allocator_remove_unused_block(device_allocator *allocator, void **out_handle);

#endif  // CORE_DEVICE_ALLOCATOR_H_
