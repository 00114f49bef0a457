// The kernels of ops that were run by name. Finding one takes no lock: an entry is immutable, and
// it and the table are retired rather than freed. The rest needs the context's lock.
#ifndef CORE_DISPATCH_KERNEL_CACHE_H_
#define CORE_DISPATCH_KERNEL_CACHE_H_

#include "core/dispatch/kernel.h"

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
bool kernel_cache_hash(const od_op_call *call, const od_tensor *const *inputs, int64_t input_count,
                       uint64_t *out_hash);

// Null if there is none, or the op's rows have changed since. The caller is in a grace section.
const kernel *kernel_cache_find(const kernel_cache *cache, uint64_t hash, const od_op_call *call,
                                const od_tensor *const *inputs, int64_t input_count);

// Takes the entry over, unless it is stale already, has an equal there, or does not fit.
bool kernel_cache_insert(kernel_cache *cache, cached_kernel *added, const od_tensor *const *inputs);

// Retires the entries that are stale, so that they keep no plugin mapped.
void kernel_cache_sweep(kernel_cache *cache);

void kernel_cache_free(kernel_cache *cache);

#endif  // CORE_DISPATCH_KERNEL_CACHE_H_
