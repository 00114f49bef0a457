// Memory that is freed all at once, with the clean-ups that go with it. Not thread-safe.
#ifndef CORE_BASE_ARENA_H_
#define CORE_BASE_ARENA_H_

#include "opdock/types.h"

// All zeros is an empty arena.
typedef struct arena {
  char *next;
  size_t room;
  size_t last_block_bytes;
  struct arena_cleanup *cleanups;
} arena;

// An arena that uses `buffer`, aligned to 8 bytes, before it asks for memory.
static inline arena arena_over(void *buffer, size_t bytes) {
  return (arena){.next = buffer, .room = bytes};
}

// These return zeroed memory aligned to 8 bytes, or null when out of memory.
void *arena_array(arena *memory, int64_t count, size_t item_bytes);
void *arena_copy(arena *memory, const void *items, int64_t count, size_t item_bytes);
char *arena_bytes_as_text(arena *memory, const char *bytes, size_t size);
char *arena_text(arena *memory, const char *text);  // Null reads as "".
__attribute__((format(printf, 2, 3))) char *arena_format(arena *memory, const char *format, ...);

#define ARENA_NEW(memory, type, count) ((type *)arena_array(memory, count, sizeof(type)))

OD_MUST_USE od_status arena_shape(arena *memory, od_shape shape, od_shape *out_copy);

// Runs `cleanup` when the arena is freed, latest first; or at once, if it cannot be recorded.
OD_MUST_USE od_status arena_defer(arena *memory, void (*cleanup)(void *), void *argument);

void arena_run_cleanups(arena *memory);

// The arena's own struct may live in the memory that this frees.
static inline void arena_free(arena *memory) {
  if (memory->cleanups) arena_run_cleanups(memory);
}

#endif  // CORE_BASE_ARENA_H_
