// The core's side of a context. Prepared ops, graphs and sessions hold references to it.
#ifndef CORE_CONTEXT_H_
#define CORE_CONTEXT_H_

#include <pthread.h>

#include "core/base/scratch.h"
#include "core/base/thread_pool.h"
#include "core/dispatch/kernel_cache.h"
#include "core/loader/catalog.h"
#include "core/tensor/budget.h"
#include "opdock/store.h"

struct od_context {
  refcount references;
  int64_t thread_count;
  thread_pool *pool;
  scratch_shelf scratch;
  // Guards the catalog and changes to the cache. It is held while a plugin loads, but never while
  // a shape function or a kernel runs, so those may call back into the context.
  pthread_mutex_t lock;
  catalog catalog;
  kernel_cache cache;
  od_store *store;        // Of eager calls.
  memory_budget *budget;  // Or null.
};

static inline od_context *context_retain(od_context *context) {
  refcount_add(&context->references);
  return context;
}

static inline catalog *context_lock(od_context *context) {
  pthread_mutex_lock(&context->lock);
  return &context->catalog;
}

// Returns `status`, so that a locked call fits in one statement.
static inline od_status context_unlock(od_context *context, od_status status) {
  pthread_mutex_unlock(&context->lock);
  return status;
}

// Every public function that reads ops or rows, or runs kernels, works between these two: in a
// grace section, and on the context's budget.
typedef struct context_visit {
  bool is_outermost;
  memory_budget *earlier_budget;
} context_visit;

static inline context_visit context_enter(const od_context *context) {
  const context_visit visit = {grace_enter(), current_budget};
  current_budget = context->budget;
  return visit;
}

// Returns `status`.
static inline od_status context_leave(context_visit visit, od_status status) {
  current_budget = visit.earlier_budget;
  grace_leave(visit.is_outermost);
  return status;
}

// Loads its definition if need be.
OD_MUST_USE od_status context_find_op(od_context *context, const char *name, const op **out_op);

// Null if nothing defines or announces the op: no plugin is tried blindly.
OD_MUST_USE od_status context_find_announced_op(od_context *context, const char *name,
                                                const op **out_op);

#endif  // CORE_CONTEXT_H_
