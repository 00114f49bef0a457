// The idle executors of a plan. A run takes one without a lock. After a burst of large or
// concurrent runs, the ordinary runs that follow give the extra memory back.
#ifndef CORE_EXECUTOR_EXECUTOR_POOL_H_
#define CORE_EXECUTOR_EXECUTOR_POOL_H_

#include "core/base/host_memory.h"
#include "core/executor/executor.h"

// A run that finds no idle executor makes one, which is destroyed if the pool is full.
enum { KEPT_EXECUTORS = 64 };

typedef struct executor_pool {
  memory_cache cache;
  const plan *plan;
  _Atomic int32_t runs_until_decay;
  _Atomic(executor *) idle[KEPT_EXECUTORS];
} executor_pool;

// `self` is all zeros.
void executor_pool_init(executor_pool *self, const plan *planned);
void executor_pool_free(executor_pool *self);

// As executor_run, on any number of threads at once.
OD_MUST_USE od_status executor_pool_run(executor_pool *self, const od_run_options *options,
                                        const od_tensor *const *feeds, od_tensor **fetches);

#endif  // CORE_EXECUTOR_EXECUTOR_POOL_H_
