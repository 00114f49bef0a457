// The kernels of ops that were run by name. Finding one takes no lock, because an entry is
// immutable and is not freed before the context is.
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

// All zeros is empty.
typedef struct kernel_cache {
  cached_kernel *latest;
  int64_t count;
  _Atomic(cached_kernel *) slots[KERNEL_CACHE_SLOTS];
} kernel_cache;

// False if such a call is never cached.
bool kernel_cache_hash(const od_op_call *call, const od_tensor *const *inputs, int64_t input_count,
                       uint64_t *out_hash);

// Null if there is none, or the op's rows have changed since.
const kernel *kernel_cache_find(const kernel_cache *cache, uint64_t hash, const od_op_call *call,
                                const od_tensor *const *inputs, int64_t input_count);

// Takes the entry over, unless the cache is full. The caller holds the context's lock.
bool kernel_cache_insert(kernel_cache *cache, cached_kernel *added, const od_tensor *const *inputs);

void kernel_cache_free(kernel_cache *cache);

#endif  // CORE_DISPATCH_KERNEL_CACHE_H_
