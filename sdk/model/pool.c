#include "sdk/model/pool.h"

typedef struct pool_block {
  struct pool_block *earlier;
  od_tensor *tensor;
} pool_block;

void *pool_array(pool *memory, int64_t count, size_t item_bytes) {
  size_t bytes;
  if (__builtin_mul_overflow(count, item_bytes, &bytes) || bytes > SIZE_MAX / 2) return NULL;
  pool_block *block = calloc(1, sizeof *block + bytes);
  if (!block) return NULL;
  block->earlier = memory->latest;
  memory->latest = block;
  return block + 1;
}

od_status pool_name(pool *memory, od_string text, const char **out_name) {
  char *name = pool_array(memory, (int64_t)text.size + 1, 1);
  if (!name) return od_out_of_memory();
  if (text.size) memcpy(name, text.data, text.size);
  *out_name = name;
  if (strlen(name) == text.size) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT, "a name has a zero byte after '%.64s'", name);
}

const char *pool_format(pool *memory, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int length = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  char *text = length < 0 ? NULL : pool_array(memory, (int64_t)length + 1, 1);
  va_start(arguments, format);
  if (text) (void)vsnprintf(text, (size_t)length + 1, format, arguments);
  va_end(arguments);
  return text;
}

od_status pool_keep_tensor(pool *memory, od_tensor *tensor) {
  if (!pool_array(memory, 0, 1)) {
    od_tensor_release(tensor);
    return od_out_of_memory();
  }
  memory->latest->tensor = tensor;
  return OD_OK;
}

void pool_free(pool *memory) {
  while (memory->latest) {
    pool_block *block = memory->latest;
    memory->latest = block->earlier;
    od_tensor_release(block->tensor);
    free(block);
  }
}
