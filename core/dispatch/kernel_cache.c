#include "core/dispatch/kernel_cache.h"

static void add_entry(kernel_table *table, size_t slot, cached_kernel *added) {
  added->earlier = table->latest;
  table->latest = added;
  table->count++;
  atomic_store_explicit(&table->slots[slot], added, memory_order_release);
}

bool kernel_cache_insert(kernel_cache *cache, cached_kernel *added,
                         const od_tensor *const *inputs) {
  if (!cached_is_current(added) || added->kernel->node.op != added->entry->definition) return false;
  if (!atomic_load(&cache->table)) atomic_store(&cache->table, calloc(1, sizeof(kernel_table)));
  kernel_table *table = atomic_load(&cache->table);
  if (!table || table->count == KERNEL_CACHE_LIMIT) return false;
  const cached_kernel *found;
  const size_t slot = kernel_cache_probe(table, added->hash, &added->call, inputs,
                                         added->kernel->node.input_count, &found);
  if (found && cached_is_current(found)) return false;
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
    if (!cached_is_current(each)) {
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
