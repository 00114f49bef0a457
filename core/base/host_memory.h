// The process's large blocks of host memory: how much there is, and the caches that can give some
// back. It is for the whole process, because the CPU has no stream to hold it.
#ifndef CORE_BASE_HOST_MEMORY_H_
#define CORE_BASE_HOST_MEMORY_H_

#include "opdock/stream.h"

// Smaller tensors are not counted, so that allocating one stays cheap.
enum { LARGE_BYTES = 64 << 10 };

// Adds to the bytes that are in use, and to those that are taken from the system, used or not.
void host_memory_count(int64_t used, int64_t reserved);
od_memory_stats host_memory_stats(void);

// Zeroed pages, in huge ones where those fit; or null.
void *host_memory_map(uint64_t bytes);

uint64_t whole_pages(uint64_t bytes);

// Something that keeps memory for reuse. `trim` frees all that is idle, on any thread.
typedef struct memory_cache {
  void (*trim)(struct memory_cache *self);
  struct memory_cache *next, **link;
} memory_cache;

void memory_cache_join(memory_cache *self, void (*trim)(memory_cache *self));

// It waits for a trim that has begun. A cache that is all zeros has nothing to leave.
void memory_cache_leave(memory_cache *self);

// Trims every cache, and returns the C library's free memory to the system.
OD_MUST_USE od_status host_memory_trim(void);

#endif  // CORE_BASE_HOST_MEMORY_H_
