#ifndef CORE_BASE_REFCOUNT_H_
#define CORE_BASE_REFCOUNT_H_

#include <stdatomic.h>
#include <stdbool.h>

typedef atomic_long refcount;

static inline void refcount_add(refcount *count) {
  atomic_fetch_add_explicit(count, 1, memory_order_relaxed);
}

// Whether the caller holds the only reference.
static inline bool refcount_is_one(const refcount *count) {
  return atomic_load_explicit(count, memory_order_acquire) == 1;
}

// Drops a reference, and says whether it was the last. The last one needs no atomic write.
static inline bool refcount_drop(refcount *count) {
  return refcount_is_one(count) || atomic_fetch_sub_explicit(count, 1, memory_order_acq_rel) == 1;
}

#endif  // CORE_BASE_REFCOUNT_H_
