// An arena: allocations that are all freed together. Only one thread at a time may use one.
#ifndef SDK_COMMON_ARENA_H_
#define SDK_COMMON_ARENA_H_

#include <string.h>

#include "opdock/types.h"

// All zeros is an empty arena that allocates from the heap.
typedef struct arena {
  struct arena_block *latest;
  uint64_t *spare;  // The unused part of the caller's buffer.
  size_t spare_words;
} arena;

// Enough memory for a typical call of an op, which then needs no malloc.
typedef struct arena_buffer {
  uint64_t words[128];
} arena_buffer;

// An empty arena that allocates from `buffer` first. The buffer must outlive the allocations.
static inline arena arena_in(arena_buffer *buffer) {
  return (arena){NULL, buffer->words, sizeof buffer->words / sizeof *buffer->words};
}

// The slow paths of arena_array and arena_free.
void *arena_add_block(arena *self, size_t bytes);
void arena_free_blocks(arena *self);

// Zeroed memory, aligned to 8 bytes. Null if memory runs out, or the size is negative or too large.
// An empty array is not null.
static inline void *arena_array(arena *self, int64_t count, size_t item_bytes) {
  size_t bytes;
  if (__builtin_mul_overflow(count, item_bytes, &bytes) || bytes > PTRDIFF_MAX / 2) return NULL;
  const size_t words = (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
  if (words >= self->spare_words) return arena_add_block(self, bytes);
  uint64_t *taken = self->spare;
  self->spare += words;
  self->spare_words -= words;
  return memset(taken, 0, bytes);
}

#define ARENA_NEW(self, type, count) ((type *)arena_array(self, (int64_t)(count), sizeof(type)))

// Copies `text` as a C string. Fails if it contains a zero byte.
OD_MUST_USE od_status arena_name(arena *self, od_string text, const char **out_name);

// Null when out of memory.
__attribute__((format(printf, 2, 3))) const char *arena_format(arena *self, const char *format,
                                                               ...);

// Makes arena_free call `release(object)`. On failure it is called at once. Objects are released in
// reverse order, each before the memory that was allocated ahead of it.
OD_MUST_USE od_status arena_own(arena *self, void (*release)(void *object), void *object);

// od_tensor_release as a callback, for arena_own or for an od_borrowed that views another tensor.
void release_tensor(void *tensor);

// Takes over one reference, even on failure.
OD_MUST_USE od_status arena_own_tensor(arena *self, od_tensor *tensor);

// The arena can be used again afterwards.
static inline void arena_free(arena *self) {
  if (self->latest) arena_free_blocks(self);
}

#endif  // SDK_COMMON_ARENA_H_
