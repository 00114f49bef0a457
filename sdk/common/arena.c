#include "sdk/common/arena.h"

#include "opdock/tensor.h"

// Each allocation from the heap is a block of its own, so that sanitizers see its bounds.
typedef struct arena_block {
  struct arena_block *earlier;
  void (*release)(
      void *object);  // Null unless arena_own made the block, which then has the object.
  void *contents[];
} arena_block;

void *arena_add_block(arena *self, size_t bytes) {
  arena_block *block = calloc(1, sizeof *block + bytes);
  if (!block) return NULL;
  block->earlier = self->latest;
  self->latest = block;
  return (void *)block->contents;
}

void arena_free_blocks(arena *self) {
  while (self->latest) {
    arena_block *block = self->latest;
    self->latest = block->earlier;
    if (block->release) block->release(block->contents[0]);
    free(block);
  }
}

od_status arena_name(arena *self, od_string text, const char **out_name) {
  char *name = ARENA_NEW(self, char, text.size + 1);
  if (!name) return od_out_of_memory();
  if (text.size) memcpy(name, text.data, text.size);
  *out_name = name;
  if (strlen(name) == text.size) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT, "a name has a zero byte after '%.64s'", name);
}

const char *arena_format(arena *self, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int length = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  char *text = length < 0 ? NULL : ARENA_NEW(self, char, (int64_t)length + 1);
  va_start(arguments, format);
  if (text) (void)vsnprintf(text, (size_t)length + 1, format, arguments);
  va_end(arguments);
  return text;
}

od_status arena_own(arena *self, void (*release)(void *object), void *object) {
  if (!arena_add_block(self, sizeof object)) {
    release(object);
    return od_out_of_memory();
  }
  self->latest->release = release;
  self->latest->contents[0] = object;
  return OD_OK;
}

void release_tensor(void *tensor) { od_tensor_release(tensor); }

od_status arena_own_tensor(arena *self, od_tensor *tensor) {
  return arena_own(self, release_tensor, tensor);
}
