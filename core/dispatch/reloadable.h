// Something that holds kernels, and is made again after a plugin of one of its ops is reloaded: the
// kernel of a prepared op, or the plan of a session. Getting the current version takes no lock.
#ifndef CORE_DISPATCH_RELOADABLE_H_
#define CORE_DISPATCH_RELOADABLE_H_

#include "core/base/mutex.h"
#include "core/base/rcu.h"
#include "core/registry/registry.h"

// The head of one version. Its maker fills in the first two fields.
typedef struct reloadable_version {
  void (*release)(void *self);
  pointer_list op_entries;  // Of the ops that it depends on. Its `release` frees the list.
  // These two are counts of the registry's reloads.
  uint64_t made_at;
  _Atomic uint64_t checked_at;
  rcu_link retirement;
} reloadable_version;

typedef struct reloadable reloadable;

// `first` is what reloadable_init was given, or null for a later version.
typedef od_status (*reloadable_maker)(reloadable *self, const void *first,
                                      reloadable_version **out_version);

struct reloadable {
  _Atomic(reloadable_version *) current;
  const _Atomic uint64_t *reload_count;
  reloadable_maker make;
  mutex remaking;
};

// Makes the first version. `self` starts as zeros; free it even if this fails.
OD_MUST_USE od_status reloadable_init(reloadable *self, const registry *source,
                                      reloadable_maker make, const void *first);
void reloadable_free(reloadable *self);

// Replaces the current version if it is stale.
OD_MUST_USE od_status reloadable_refresh(reloadable *self);

// A version that is not stale. It lasts until the end of the caller's RCU section.
OD_MUST_USE static inline od_status reloadable_get(reloadable *self,
                                                   reloadable_version **out_version) {
  *out_version = atomic_load_explicit(&self->current, memory_order_acquire);
  if (__builtin_expect(atomic_load_explicit(&(*out_version)->checked_at, memory_order_relaxed) ==
                           atomic_load_explicit(self->reload_count, memory_order_relaxed),
                       true)) {
    return OD_OK;
  }
  od_status status = reloadable_refresh(self);
  *out_version = atomic_load(&self->current);
  return status;
}

#endif  // CORE_DISPATCH_RELOADABLE_H_
