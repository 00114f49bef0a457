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
static inline size_t probe(const kernel_table *table, uint64_t hash, const od_op_call *call,
                           const od_tensor *const *inputs, int64_t input_count,
                           const cached_kernel **out_found) {
  for (size_t slot = hash % KERNEL_CACHE_SLOTS;; slot = (slot + 1) % KERNEL_CACHE_SLOTS) {
    *out_found = atomic_load_explicit(&table->slots[slot], memory_order_acquire);
    if (!*out_found || matches(*out_found, hash, call, inputs, input_count)) return slot;
  }
}

static bool is_current(const cached_kernel *cached) {
  return cached->kernel->generation == atomic_load(&cached->entry->generation);
}

const kernel *kernel_cache_find(const kernel_cache *cache, uint64_t hash, const od_op_call *call,
                                const od_tensor *const *inputs, int64_t input_count) {
  const kernel_table *table = atomic_load_explicit(&cache->table, memory_order_acquire);
  const cached_kernel *found = NULL;
  if (table) probe(table, hash, call, inputs, input_count, &found);
  return found && is_current(found) ? found->kernel : NULL;
}

static void add_entry(kernel_table *table, size_t slot, cached_kernel *added) {
  added->earlier = table->latest;
  table->latest = added;
  table->count++;
  atomic_store_explicit(&table->slots[slot], added, memory_order_release);
}

bool kernel_cache_insert(kernel_cache *cache, cached_kernel *added,
                         const od_tensor *const *inputs) {
  if (!is_current(added) || added->kernel->node.op != added->entry->definition) return false;
  if (!atomic_load(&cache->table)) atomic_store(&cache->table, calloc(1, sizeof(kernel_table)));
  kernel_table *table = atomic_load(&cache->table);
  if (!table || table->count == KERNEL_CACHE_LIMIT) return false;
  const cached_kernel *found;
  const size_t slot =
      probe(table, added->hash, &added->call, inputs, added->kernel->node.input_count, &found);
  if (found && is_current(found)) return false;
  add_entry(table, slot, added);
  return true;
}

static void free_table(void *untyped) {
  kernel_table *table = untyped;
  while (table && table->latest) {
    cached_kernel *freed = table->latest;
    table->latest = freed->earlier;
    arena_free(&freed->memory);
  }
  free(table);
}

// Without memory for a new table, the current entries go too, and are made again when needed.
void kernel_cache_sweep(kernel_cache *cache) {
  kernel_table *old = atomic_load(&cache->table);
  if (!old) return;
  kernel_table *fresh = calloc(1, sizeof *fresh);
  for (cached_kernel **link = &old->latest; fresh && *link;) {
    cached_kernel *each = *link;
    if (!is_current(each)) {
      link = &each->earlier;
      continue;
    }
    *link = each->earlier;
    size_t slot = each->hash % KERNEL_CACHE_SLOTS;
    while (atomic_load(&fresh->slots[slot])) slot = (slot + 1) % KERNEL_CACHE_SLOTS;
    add_entry(fresh, slot, each);
  }
  atomic_store(&cache->table, fresh);
  grace_retire(&old->retirement, free_table, old);
}

void kernel_cache_free(kernel_cache *cache) { free_table(atomic_load(&cache->table)); }
