#include "core/dispatch/kernel_cache.h"

#include "core/op/attr.h"

bool kernel_cache_hash(const od_op_call *call, const od_tensor *const *inputs, int64_t input_count,
                       uint64_t *out_hash) {
  if (!call->op) return false;
  uint64_t dtypes = (uintptr_t)call->stream;
  for (int64_t i = 0; i < input_count; i++) dtypes = dtypes * 31 + (uint64_t)inputs[i]->dtype;
  *out_hash = hash_word(hash_name(call->op), dtypes);
  return !call->attr_count || attrs_hash(call->attrs, call->attr_count, out_hash);
}

static bool matches(const cached_kernel *cached, uint64_t hash, const od_op_call *call,
                    const od_tensor *const *inputs, int64_t input_count) {
  const bound_node *bound = &cached->kernel->node;
  if (cached->hash != hash || cached->call.stream != call->stream ||
      cached->call.flags != call->flags || cached->call.attr_count != call->attr_count ||
      bound->input_count != input_count || strcmp(cached->call.op, call->op) != 0) {
    return false;
  }
  for (int64_t i = 0; i < input_count; i++) {
    if (bound->input_dtypes[i] != inputs[i]->dtype) return false;
  }
  return !call->attr_count || attrs_equal(cached->call.attrs, call->attrs, call->attr_count);
}

// The slot that holds the call, or the empty one where it belongs.
static inline size_t probe(const kernel_cache *cache, uint64_t hash, const od_op_call *call,
                           const od_tensor *const *inputs, int64_t input_count,
                           const cached_kernel **out_found) {
  for (size_t slot = hash % KERNEL_CACHE_SLOTS;; slot = (slot + 1) % KERNEL_CACHE_SLOTS) {
    *out_found = atomic_load_explicit(&cache->slots[slot], memory_order_acquire);
    if (!*out_found || matches(*out_found, hash, call, inputs, input_count)) return slot;
  }
}

const kernel *kernel_cache_find(const kernel_cache *cache, uint64_t hash, const od_op_call *call,
                                const od_tensor *const *inputs, int64_t input_count) {
  const cached_kernel *found;
  probe(cache, hash, call, inputs, input_count, &found);
  return found && found->kernel->generation == atomic_load(&found->entry->generation)
             ? found->kernel
             : NULL;
}

bool kernel_cache_insert(kernel_cache *cache, cached_kernel *added,
                         const od_tensor *const *inputs) {
  if (cache->count == KERNEL_CACHE_LIMIT) return false;
  const cached_kernel *replaced;
  const size_t slot =
      probe(cache, added->hash, &added->call, inputs, added->kernel->node.input_count, &replaced);
  added->earlier = cache->latest;
  cache->latest = added;
  cache->count++;
  atomic_store_explicit(&cache->slots[slot], added, memory_order_release);
  return true;
}

void kernel_cache_free(kernel_cache *cache) {
  while (cache->latest) {
    cached_kernel *freed = cache->latest;
    cache->latest = freed->earlier;
    arena_free(&freed->memory);
  }
}
