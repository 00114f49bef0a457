#include "core/base/arena.h"

enum { FIRST_BLOCK_BYTES = 512, LARGEST_BLOCK_BYTES = 64 * 1024 };

// Each block starts with the clean-up that frees it. Clean-ups run latest first, so a block
// outlives the clean-ups that it holds.
typedef struct arena_cleanup {
  struct arena_cleanup *earlier;
  void (*run)(void *);
  void *argument;
} arena_cleanup;

static bool add_block(arena *memory, size_t needed) {
  size_t bytes = memory->last_block_bytes ? 2 * memory->last_block_bytes : FIRST_BLOCK_BYTES;
  if (bytes > LARGEST_BLOCK_BYTES) bytes = LARGEST_BLOCK_BYTES;
  memory->last_block_bytes = bytes;
  if (bytes < needed) bytes = needed;
  arena_cleanup *block = malloc(sizeof *block + bytes);
  if (!block) return false;
  *block = (arena_cleanup){memory->cleanups, free, block};
  memory->cleanups = block;
  memory->next = (char *)(block + 1);
  memory->room = bytes;
  return true;
}

void *arena_array(arena *memory, int64_t count, size_t item_bytes) {
  size_t bytes;
  if (__builtin_mul_overflow(count, item_bytes, &bytes) || bytes > SIZE_MAX / 2) return NULL;
  bytes = (bytes + 7) & ~(size_t)7;
  if ((!memory->next || bytes > memory->room) && !add_block(memory, bytes)) return NULL;
  void *items = memset(memory->next, 0, bytes);
  memory->next += bytes;
  memory->room -= bytes;
  return items;
}

void *arena_copy(arena *memory, const void *items, int64_t count, size_t item_bytes) {
  void *copy = arena_array(memory, count, item_bytes);
  if (copy && count) memcpy(copy, items, (size_t)count * item_bytes);
  return copy;
}

char *arena_bytes_as_text(arena *memory, const char *bytes, size_t size) {
  char *copy = size < SIZE_MAX ? arena_array(memory, 1, size + 1) : NULL;
  if (copy && size) memcpy(copy, bytes, size);
  return copy;
}

char *arena_text(arena *memory, const char *text) {
  return arena_bytes_as_text(memory, text, text ? strlen(text) : 0);
}

char *arena_format(arena *memory, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int length = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  char *text = length < 0 ? NULL : arena_array(memory, 1, (size_t)length + 1);
  if (!text) return NULL;
  va_start(arguments, format);
  (void)vsnprintf(text, (size_t)length + 1, format, arguments);
  va_end(arguments);
  return text;
}

od_status arena_shape(arena *memory, od_shape shape, od_shape *out_copy) {
  *out_copy = od_shape_of(shape.rank, NULL);
  if (shape.rank <= 0) return OD_OK;
  out_copy->dims = arena_copy(memory, shape.dims, shape.rank, sizeof(int64_t));
  return out_copy->dims ? OD_OK : od_out_of_memory();
}

od_status arena_defer(arena *memory, void (*cleanup)(void *), void *argument) {
  arena_cleanup *entry = ARENA_NEW(memory, arena_cleanup, 1);
  if (!entry) {
    cleanup(argument);
    return od_out_of_memory();
  }
  *entry = (arena_cleanup){memory->cleanups, cleanup, argument};
  memory->cleanups = entry;
  return OD_OK;
}

void arena_run_cleanups(arena *memory) {
  arena_cleanup *entry = memory->cleanups;
  *memory = (arena){0};
  while (entry) {
    const arena_cleanup current = *entry;
    current.run(current.argument);
    entry = current.earlier;
  }
}
