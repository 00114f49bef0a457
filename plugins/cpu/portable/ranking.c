#include "plugins/cpu/portable/ranking.h"

#include <math.h>

#include "opdock/sdk/elements.h"
#include "plugins/cpu/portable/cast.h"

enum { CHUNK = 256 };

typedef union key_chunk {
  double reals[CHUNK];
  uint64_t keys[CHUNK];
} key_chunk;

static void make_keys(const od_tensor *values, int64_t first, int64_t count, key_chunk *chunk) {
  const uint64_t sign = (uint64_t)1 << 63;
  const bool is_floating = od_dtype_is_floating(values->dtype);
  cast_elements(chunk, is_floating ? OD_FLOAT64 : OD_UINT64, values, first, count);
  if (values->dtype == OD_UINT64) return;
  for (int64_t i = 0; i < count; i++) {
    if (is_floating && isnan(chunk->reals[i])) {
      chunk->keys[i] = 0;
    } else if (is_floating && chunk->keys[i] & sign) {
      chunk->keys[i] = -chunk->keys[i];  // Which gives both zeros one key.
    } else {
      chunk->keys[i] ^= sign;
    }
  }
}

static bool is_worse(ranked_value a, ranked_value b) {
  return a.key < b.key || (a.key == b.key && a.position > b.position);
}

// Puts `value` at `hole` or below it, in a heap that has its worst entry on top.
static void sink(ranked_value *heap, int64_t size, int64_t hole, ranked_value value) {
  for (int64_t child = 2 * hole + 1; child < size; hole = child, child = 2 * hole + 1) {
    if (child + 1 < size && is_worse(heap[child + 1], heap[child])) child++;
    if (!is_worse(heap[child], value)) break;
    heap[hole] = heap[child];
  }
  heap[hole] = value;
}

void rank_largest(const od_tensor *values, int64_t first, int64_t count, int64_t k,
                  ranked_value *best) {
  for (int64_t start = 0; start < count; start += CHUNK) {
    const int64_t length = count - start < CHUNK ? count - start : CHUNK;
    key_chunk chunk;
    make_keys(values, first + start, length, &chunk);
    for (int64_t i = 0; i < length; i++) {
      const ranked_value value = {chunk.keys[i], start + i};
      if (value.position < k) {
        sink(best, k, k - 1 - value.position, value);  // The heap is built from its end.
      } else if (value.key > best[0].key) {
        sink(best, k, 0, value);
      }
    }
  }
  for (int64_t size = k - 1; size > 0; size--) {
    const ranked_value worst = best[0];
    sink(best, size, 0, best[size]);
    best[size] = worst;
  }
}
