// The owner of some callbacks: a plugin, or the host. Tensors, devices, ops and kernels hold this
// small handle, which keeps the plugin's code mapped, and make every call into that code through
// it.
#ifndef CORE_BASE_OWNER_H_
#define CORE_BASE_OWNER_H_

#include "core/base/arena.h"
#include "core/base/boundary.h"
#include "core/base/refcount.h"
#include "opdock/abi.h"

typedef struct owner {
  refcount references;
  void (*destroy)(struct owner *self);  // Runs when the last reference goes.
  const char *name;
  const od_host *host;  // The table through which its callbacks call the core.
  od_guard_fn guard;    // Catches its C++ exceptions. Null if it has no C++.
  void *state;          // What its `init` returned.

  bool stays_mapped;  // It says that it cannot be unmapped, so it may have exit handlers.
  bool may_have_threads;
  uint32_t fork_generation;  // Of the process that started it.

  _Atomic int64_t live_objects;  // The resources and variants that it has made.
  atomic_bool is_retired;        // It has been unloaded or replaced.
} owner;

// These two accept null.
static inline owner *owner_retain(owner *self) {
  if (self) refcount_add(&self->references);
  return self;
}

static inline void owner_release(owner *self) {
  if (self && refcount_drop(&self->references)) self->destroy(self);
}

// Runs `body`, which calls the owner's code. A C++ exception becomes an error, and any error is
// copied into the core's memory.
OD_MUST_USE static inline od_status owner_call(const owner *self, od_status (*body)(void *argument),
                                               void *argument) {
  od_status status = self->guard ? self->guard(body, argument) : body(argument);
  return status ? adopt_status(status) : OD_OK;
}

// Runs a `destroy`, `release` or `shutdown` callback. `self` and `callback` may be null. Such a
// callback has no way to fail, so an exception from it is dropped.
//
// A forked child skips the callbacks of a plugin that may have threads. The child does not have
// those threads, so a callback that joins them would hang.
void owner_clean_up(const owner *self, void (*callback)(void *argument), void *argument);

// Does that when the arena is freed; or at once, if it cannot be recorded.
OD_MUST_USE od_status owner_clean_up_with(arena *memory, const owner *self,
                                          void (*callback)(void *argument), void *argument);

#endif  // CORE_BASE_OWNER_H_
