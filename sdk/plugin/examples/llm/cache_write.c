// Writes tokens into a paged KV cache, in place. Its cost does not depend on the cache's size.
#include <inttypes.h>
#include <opdock/sdk/dims.h>

#include "rows.h"

enum { KEY_CACHE, VALUE_CACHE, KEY, VALUE, SLOTS };

static od_status write_cache(void *kernel, od_compute *call) {
  (void)kernel;
  const od_tensor *slots = call->inputs[SLOTS];
  const int64_t capacity = count_before(call->inputs[KEY_CACHE], -2);
  // Nothing is written unless every slot is valid.
  for (int64_t token = 0; token < slots->count; token++) {
    if (od_tensor_int(slots, token) < capacity) continue;
    return od_errorf(OD_INVALID_ARGUMENT,
                     "slots[%" PRId64 "] is %" PRId64 ", but the cache has %" PRId64 " slots",
                     token, od_tensor_int(slots, token), capacity);
  }
  for (int cache = KEY_CACHE; cache <= VALUE_CACHE; cache++) {
    const od_tensor *source = call->inputs[KEY + cache];
    const uint64_t bytes = od_dtype_bytes(source->dtype, dim(source, -2) * dim(source, -1));
    for (int64_t token = 0; token < slots->count; token++) {
      const int64_t slot = od_tensor_int(slots, token);
      if (slot < 0) continue;
      memcpy((char *)call->inputs[cache]->data + (uint64_t)slot * bytes,
             (const char *)source->data + (uint64_t)token * bytes, bytes);
    }
  }
  return OD_OK;
}

OD_OP("CacheWrite",
      "(key_cache: mut T[pages, page_size, h, d], value_cache: mut T[pages, page_size, h, e], "
      "key: T[tokens, h, d], value: T[tokens, h, e], slots: I[tokens]; T: {floating, float8}, I: "
      "index) -> ()",
      .doc =
          "Puts each token at its slot, which is page * page_size + offset. A negative slot is "
          "skipped.");
OD_KERNEL("CacheWrite", "cpu", "", OD_PRIORITY_DEFAULT, .compute = write_cache,
          .flags = OD_KERNEL_CONCURRENT);
