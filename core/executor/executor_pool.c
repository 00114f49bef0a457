#include "core/executor/executor_pool.h"

#include <malloc.h>

// There is one more run between decays for each idle executor.
enum { RUNS_BETWEEN_DECAYS = 8 };

static executor *take_slot(executor_pool *self, int slot) {
  if (!atomic_load_explicit(&self->idle[slot], memory_order_relaxed)) return NULL;
  return atomic_exchange(&self->idle[slot], NULL);
}

static void put_back(executor_pool *self, executor *runner) {
  for (int i = 0; i < KEPT_EXECUTORS; i++) {
    executor *empty = NULL;
    if (atomic_compare_exchange_strong(&self->idle[i], &empty, runner)) return;
  }
  executor_destroy(runner);
}

static void trim(memory_cache *pool) {
  for (int i = 0; i < KEPT_EXECUTORS; i++) executor_destroy(take_slot((executor_pool *)pool, i));
}

void executor_pool_init(executor_pool *self, const plan *planned) {
  self->plan = planned;
  memory_cache_join(&self->cache, trim);
}

void executor_pool_free(executor_pool *self) {
  memory_cache_leave(&self->cache);
  trim(&self->cache);
}

static void decay(executor_pool *self) {
  int32_t runs = RUNS_BETWEEN_DECAYS;
  bool has_shrunk = false;
  for (int i = 0; i < KEPT_EXECUTORS; i++) {
    executor *idle = take_slot(self, i);
    if (!idle) continue;
    has_shrunk |= executor_decay(idle);
    put_back(self, idle);
    runs++;
  }
  atomic_store_explicit(&self->runs_until_decay, runs, memory_order_relaxed);
  if (!has_shrunk) return;
  scratch_pool_trim((scratch_pool *)&self->plan->dispatcher->scratch);
  malloc_trim(0);
}

od_status executor_pool_run(executor_pool *self, const od_run_options *options,
                            const od_tensor *const *feeds, od_tensor **fetches) {
  executor *runner = NULL;
  for (int i = 0; !runner && i < KEPT_EXECUTORS; i++) runner = take_slot(self, i);
  if (!runner) runner = executor_create(self->plan);
  if (!runner) return od_out_of_memory();
  od_status status = executor_run(runner, options, feeds, fetches);
  put_back(self, runner);
  // Threads may miss each other's counts, which only delays the decay.
  const int32_t left = atomic_load_explicit(&self->runs_until_decay, memory_order_relaxed);
  atomic_store_explicit(&self->runs_until_decay, left - 1, memory_order_relaxed);
  if (left <= 0) decay(self);
  return status;
}
