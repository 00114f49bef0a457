// Tells a prepared op or a plan that one of its ops has had a plugin reloaded since it was made.
#ifndef CORE_DISPATCH_RELOAD_WATCH_H_
#define CORE_DISPATCH_RELOAD_WATCH_H_

#include "core/context.h"

// These are counts of the context's reloads.
typedef struct reload_watch {
  uint64_t made_at;
  _Atomic uint64_t checked_at;
} reload_watch;

// Call it before looking anything up.
static inline void reload_watch_begin(reload_watch *self, const od_context *context) {
  self->made_at = atomic_load(&context->catalog.registry.reload_count);
  atomic_init(&self->checked_at, self->made_at);
}

// True if there has been no reload at all since the last check.
static inline bool reload_watch_is_quiet(const reload_watch *self, const od_context *context) {
  return atomic_load_explicit(&self->checked_at, memory_order_relaxed) ==
         atomic_load_explicit(&context->catalog.registry.reload_count, memory_order_relaxed);
}

static inline bool reload_watch_is_stale(reload_watch *self, const od_context *context,
                                         const op_entry *const *entries, int64_t count) {
  if (reload_watch_is_quiet(self, context)) return false;
  const uint64_t now = atomic_load(&context->catalog.registry.reload_count);
  for (int64_t i = 0; i < count; i++) {
    if (atomic_load(&entries[i]->reloaded_at) > self->made_at) return true;
  }
  atomic_store(&self->checked_at, now);
  return false;
}

#endif  // CORE_DISPATCH_RELOAD_WATCH_H_
