// A context's threads. They start with the first loop that can use them.
#ifndef CORE_BASE_THREAD_POOL_H_
#define CORE_BASE_THREAD_POOL_H_

#include "opdock/context.h"

typedef struct thread_pool thread_pool;

// `thread_count` includes the caller.
OD_MUST_USE od_status thread_pool_create(int64_t thread_count, thread_pool **out_pool);
void thread_pool_destroy(thread_pool *pool);

typedef struct parallel_loop {
  int64_t count;
  int64_t grain;
  int64_t thread_count;  // The most that may work on it, the caller included. Not above the pool's.
  od_task_fn task;
  void *user_data;
  char *scratch;  // Worker w's share starts at w * scratch_stride. May be null.
  uint64_t scratch_stride;
  const od_thread_lender *lender;  // If not null, its threads do the loop instead of the pool's.
} parallel_loop;

// Thread-safe, and never waits for a lock: while the pool serves one loop, another runs on its
// caller's thread alone. Every task runs in the caller's floating-point mode.
void thread_pool_run(thread_pool *pool, const parallel_loop *loop);

#endif  // CORE_BASE_THREAD_POOL_H_
