// The part of a context that choosing and running kernels needs. Prepared ops, graphs and sessions
// hold references to it, which keep the whole context alive.
#ifndef CORE_DISPATCH_DISPATCHER_H_
#define CORE_DISPATCH_DISPATCHER_H_

#include "core/base/rcu.h"
#include "core/base/scratch.h"
#include "core/base/thread_pool.h"
#include "core/loader/catalog.h"
#include "core/tensor/budget.h"

typedef struct dispatcher {
  refcount references;
  void (*destroy)(struct dispatcher *self);  // Runs when the last reference goes.
  catalog *catalog;
  const od_dispatch_hooks *hooks;
  memory_budget *budget;  // Or null.
  int64_t thread_count;
  thread_pool *pool;
  scratch_pool scratch;
} dispatcher;

static inline dispatcher *dispatcher_retain(dispatcher *self) {
  refcount_add(&self->references);
  return self;
}

static inline void dispatcher_release(dispatcher *self) {
  if (refcount_drop(&self->references)) self->destroy(self);
}

// The owner of the callbacks that the host passes to a call.
static inline const owner *dispatcher_host(const dispatcher *self) {
  return &self->catalog->host->owner;
}

// Every public function that reads the tables or runs kernels works between dispatch_enter and
// dispatch_leave. There it is in an RCU section, and its tensors are charged to the budget.
typedef struct dispatch_section {
  bool is_outermost;
  memory_budget *earlier_budget;
} dispatch_section;

static inline dispatch_section dispatch_enter(const dispatcher *self) {
  const dispatch_section section = {rcu_enter(), current_budget};
  current_budget = self->budget;
  return section;
}

// Returns `status`.
static inline od_status dispatch_leave(dispatch_section section, od_status status) {
  current_budget = section.earlier_budget;
  rcu_leave(section.is_outermost);
  return status;
}

// Loads the op's definition if need be.
OD_MUST_USE od_status dispatcher_find_op(dispatcher *self, const char *name, const op **out_op);

// The same, but gives null if no plugin defines or announces the op. It tries no unknown library.
OD_MUST_USE od_status dispatcher_find_announced_op(dispatcher *self, const char *name,
                                                   const op **out_op);

#endif  // CORE_DISPATCH_DISPATCHER_H_
