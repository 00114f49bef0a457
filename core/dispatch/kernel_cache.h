// The kernels of ops that were run by name. Finding one takes no lock: an entry is immutable, and
// it and the table are retired rather than freed. The rest needs the context's lock.
#ifndef CORE_DISPATCH_KERNEL_CACHE_H_
#define CORE_DISPATCH_KERNEL_CACHE_H_

#include "core/dispatch/kernel.h"
#include "core/op/attr.h"

// Past this many distinct calls, a kernel is made for its one call and destroyed.
enum { KERNEL_CACHE_LIMIT = 4096, KERNEL_CACHE_SLOTS = 2 * KERNEL_CACHE_LIMIT };

typedef struct cached_kernel {
  uint64_t hash;
  od_op_call call;  // With the attributes as they were given.
  const op_entry *entry;
  kernel *kernel;
  arena memory;  // Holds all of this.
  struct cached_kernel *earlier;
} cached_kernel;

typedef struct kernel_table {
  _Atomic(cached_kernel *) slots[KERNEL_CACHE_SLOTS];
  cached_kernel *latest;  // It owns these, some of which may have lost their slots.
  int64_t count;
  grace_link retirement;
} kernel_table;

// All zeros is empty.
typedef struct kernel_cache {
  _Atomic(kernel_table *) table;
} kernel_cache;

// False if such a call is never cached.
static inline bool kernel_cache_hash(const od_op_call *call, const od_tensor *const *inputs,
                                     int64_t input_count, uint64_t *out_hash) {
  if (!call->op) return false;
  uint64_t dtypes = (uintptr_t)call->stream;
  for (int64_t i = 0; i < input_count; i++) dtypes = dtypes * 31 + (uint64_t)inputs[i]->dtype;
  *out_hash = hash_word(hash_name(call->op), dtypes);
  return !call->attr_count || attrs_hash(call->attrs, call->attr_count, out_hash);
}

static inline bool cached_matches(const cached_kernel *cached, uint64_t hash,
                                  const od_op_call *call, const od_tensor *const *inputs,
                                  int64_t input_count) {
  const bound_node *bound = &cached->kernel->node;
  if (cached->hash != hash || cached->call.stream != call->stream ||
      cached->call.flags != call->flags || cached->call.attr_count != call->attr_count ||
      bound->input_count != input_count || !names_are_equal(cached->call.op, call->op)) {
    return false;
  }
  for (int64_t i = 0; i < input_count; i++) {
    if (bound->input_dtypes[i] != inputs[i]->dtype) return false;
  }
  return !call->attr_count || attrs_equal(cached->call.attrs, call->attrs, call->attr_count);
}

// The slot that holds the call, or the empty one where it belongs.
static inline size_t kernel_cache_probe(const kernel_table *table, uint64_t hash,
                                        const od_op_call *call, const od_tensor *const *inputs,
                                        int64_t input_count, const cached_kernel **out_found) {
  for (size_t slot = hash % KERNEL_CACHE_SLOTS;; slot = (slot + 1) % KERNEL_CACHE_SLOTS) {
    *out_found = atomic_load_explicit(&table->slots[slot], memory_order_acquire);
    if (!*out_found || cached_matches(*out_found, hash, call, inputs, input_count)) return slot;
  }
}

static inline bool cached_is_current(const cached_kernel *cached) {
  return cached->kernel->generation == atomic_load(&cached->entry->generation);
}

// Null if there is none, or the op's rows have changed since. The caller is in a grace section.
static inline const kernel *kernel_cache_find(const kernel_cache *cache, uint64_t hash,
                                              const od_op_call *call,
                                              const od_tensor *const *inputs, int64_t input_count) {
  const kernel_table *table = atomic_load_explicit(&cache->table, memory_order_acquire);
  const cached_kernel *found = NULL;
  if (table) kernel_cache_probe(table, hash, call, inputs, input_count, &found);
  return found && cached_is_current(found) ? found->kernel : NULL;
}

// Takes the entry over, unless it is stale already, has an equal there, or does not fit.
bool kernel_cache_insert(kernel_cache *cache, cached_kernel *added, const od_tensor *const *inputs);

// Retires the entries that are stale, so that they keep no plugin mapped.
void kernel_cache_sweep(kernel_cache *cache);

void kernel_cache_free(kernel_cache *cache);

#endif  // CORE_DISPATCH_KERNEL_CACHE_H_
