// The temporary allocations and tensors of a decoder, freed together.
#ifndef SDK_MODEL_POOL_H_
#define SDK_MODEL_POOL_H_

#include "opdock/tensor.h"

// All zeros is empty.
typedef struct pool {
  struct pool_block *latest;
} pool;

// Zeroed; null when out of memory.
void *pool_array(pool *memory, int64_t count, size_t item_bytes);

// A copy that ends in a zero byte. Fails if the text has one inside.
OD_MUST_USE od_status pool_name(pool *memory, od_string text, const char **out_name);

// Null when out of memory.
__attribute__((format(printf, 2, 3))) const char *pool_format(pool *memory, const char *format,
                                                              ...);

// Takes over one reference, even on failure.
OD_MUST_USE od_status pool_keep_tensor(pool *memory, od_tensor *tensor);

void pool_free(pool *memory);

#endif  // SDK_MODEL_POOL_H_
