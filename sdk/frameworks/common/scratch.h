// Memory for one call, freed all at once. A usual call fits in the struct, and allocates nothing.
#ifndef SDK_FRAMEWORKS_COMMON_SCRATCH_H_
#define SDK_FRAMEWORKS_COMMON_SCRATCH_H_

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

typedef struct scratch_block {
  struct scratch_block *next;
  uint64_t words[];
} scratch_block;

// It must not be moved while its memory is in use.
typedef struct scratch {
  size_t used_words;
  scratch_block *blocks;
  uint64_t words[128];
} scratch;

static inline void scratch_begin(scratch *self) {
  self->used_words = 0;
  self->blocks = NULL;
}

// Uninitialised, and aligned to 8 bytes. Null if the size is absurd, or memory runs out.
static inline void *scratch_array(scratch *self, int64_t count, size_t item_bytes) {
  size_t bytes;
  if (__builtin_mul_overflow(count, item_bytes, &bytes) || bytes > PTRDIFF_MAX / 2) return NULL;
  const size_t words = (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
  if (words <= sizeof self->words / sizeof(uint64_t) - self->used_words) {
    self->used_words += words;
    return self->words + (self->used_words - words);
  }
  scratch_block *block = malloc(sizeof *block + words * sizeof(uint64_t));
  if (!block) return NULL;
  block->next = self->blocks;
  self->blocks = block;
  return block->words;
}

#define SCRATCH_NEW(self, type, count) ((type *)scratch_array(self, (int64_t)(count), sizeof(type)))

static inline void scratch_end(scratch *self) {
  while (self->blocks) {
    scratch_block *freed = self->blocks;
    self->blocks = freed->next;
    free(freed);
  }
}

#endif  // SDK_FRAMEWORKS_COMMON_SCRATCH_H_
