#include "core/base/thread_pool.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/float_mode.h"
#include "core/base/fork.h"

// A worker spins for long enough to bridge the gap between two kernels of a graph.
enum { SPIN_NS = 100000, SPINS_PER_YIELD = 64, CHUNKS_PER_THREAD = 4 };

// Waking a sleeping worker can cost the caller 10 us, and the worker needs 50 us more to arrive. So
// workers are woken only once this much work has come, or is expected, without a pause.
enum { WORTH_WAKING_NS = 200000, REMEMBERED_LOOPS = 61 };

// How long a loop took the last time that it found the workers asleep. The key is a hash of its
// task and sizes.
typedef struct loop_record {
  uint64_t key;
  double one_thread_ns;
} loop_record;

typedef struct job {
  const parallel_loop *loop;
  int64_t chunk;
  float_mode mode;  // The caller's, so that a result does not depend on which thread made it.
  _Atomic int64_t next;
} job;

struct thread_pool {
  atomic_bool busy;     // The thread that sets this may post a job and start workers.
  int64_t most_wanted;  // The highest thread count of any loop so far. Workers start as it rises.
  uint32_t generation;  // The fork generation of the process that started the workers.
  int64_t started;
  _Atomic int64_t last_worker;
  loop_record records[REMEMBERED_LOOPS];
  // How long the caller has worked alone since its last pause, and when it stopped.
  int64_t streak_ns, streak_end;

  _Atomic(job *) posted;
  atomic_uint epoch;       // Changes with each job, and at the end. Workers sleep on it.
  atomic_int job_readers;  // How many workers may be reading the posted job.
  atomic_int sleepers;
  atomic_bool stopping;
  pthread_t threads[];
};

static void relax(unsigned spins) {
  if (spins % SPINS_PER_YIELD == 0) {
    sched_yield();
    return;
  }
#if defined(__x86_64__)
  __builtin_ia32_pause();
#endif
}

// Takes and runs the next chunk. Returns its number of items, which is zero once all are taken.
static int64_t do_chunk(job *current, int64_t worker) {
  const parallel_loop *loop = current->loop;
  char *scratch = loop->scratch ? loop->scratch + (uint64_t)worker * loop->scratch_stride : NULL;
  int64_t begin = atomic_load(&current->next);
  while (begin < loop->count) {
    const int64_t end = loop->count - begin > current->chunk ? begin + current->chunk : loop->count;
    if (!atomic_compare_exchange_weak(&current->next, &begin, end)) continue;
    loop->task(loop->user_data, begin, end, worker, scratch);
    return end - begin;
  }
  return 0;
}

static void work_on(job *current, int64_t worker) {
  while (do_chunk(current, worker)) continue;
}

static void await_new_epoch(thread_pool *pool, unsigned seen) {
  const int64_t deadline = monotonic_ns() + SPIN_NS;
  for (unsigned spins = 1; atomic_load(&pool->epoch) == seen; spins++) {
    if (spins % SPINS_PER_YIELD || monotonic_ns() < deadline) {
      relax(spins);
      continue;
    }
    atomic_fetch_add(&pool->sleepers, 1);
    syscall(SYS_futex, &pool->epoch, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
    atomic_fetch_sub(&pool->sleepers, 1);
  }
}

static void wake_sleepers(thread_pool *pool) {
  syscall(SYS_futex, &pool->epoch, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

// Does the caller's share of a job while some workers sleep, and wakes them if that seems
// worthwhile. It expects a loop to take as long as the last one with the same key. A wrong guess
// delays the workers by one chunk, and changes no result.
static void work_and_wake(thread_pool *pool, job *current) {
  const parallel_loop *loop = current->loop;
  const uint64_t key =
      (uintptr_t)loop->task +
      31 * ((uint64_t)loop->count + 8191 * ((uint64_t)loop->grain + 131071 * loop->scratch_stride));
  loop_record *record = &pool->records[key % REMEMBERED_LOOPS];
  int64_t start = monotonic_ns(), own_items = 0;
  if (start - pool->streak_end > SPIN_NS) pool->streak_ns = 0;
  bool has_woken =
      record->key != key || (double)pool->streak_ns + record->one_thread_ns > WORTH_WAKING_NS;
  if (has_woken) {
    wake_sleepers(pool);
    start = monotonic_ns();
  }
  for (int64_t items; (items = do_chunk(current, 0));) {
    own_items += items;
    if (has_woken || own_items == loop->count) continue;
    has_woken = (double)(monotonic_ns() - start) * (double)loop->count >
                (double)own_items * WORTH_WAKING_NS;
    if (has_woken) wake_sleepers(pool);
  }
  pool->streak_end = monotonic_ns();
  const int64_t own_ns = pool->streak_end - start;
  pool->streak_ns += own_ns;
  if (own_items)
    *record = (loop_record){key, (double)own_ns * (double)loop->count / (double)own_items};
}

static void *worker_main(void *argument) {
  thread_pool *pool = argument;
  const int64_t worker = atomic_fetch_add(&pool->last_worker, 1) + 1;
  for (;;) {
    const unsigned seen = atomic_load(&pool->epoch);
    if (atomic_load(&pool->stopping)) return NULL;
    atomic_fetch_add(&pool->job_readers, 1);
    job *current = atomic_load(&pool->posted);
    if (current && worker < current->loop->thread_count) {
      float_mode_set(current->mode);
      work_on(current, worker);
    }
    atomic_fetch_sub(&pool->job_readers, 1);
    await_new_epoch(pool, seen);
  }
}

static bool has_own_threads(const thread_pool *pool) {
  return pool->most_wanted && pool->generation == fork_generation();
}

// Workers block the host's signals, other than those for faults. If a worker cannot be started, the
// others do its share.
static void start_threads(thread_pool *pool, int64_t thread_count) {
  if (!has_own_threads(pool)) {
    // A forked child has none of its parent's threads, and must not wait for them.
    pool->started = 0;
    atomic_store(&pool->last_worker, 0);
    atomic_store(&pool->job_readers, 0);
    atomic_store(&pool->sleepers, 0);
  }
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  while (pool->started < thread_count - 1 &&
         pthread_create(&pool->threads[pool->started], NULL, worker_main, pool) == 0) {
    pthread_setname_np(pool->threads[pool->started++], "opdock");
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pool->most_wanted = thread_count;
  pool->generation = fork_generation();
}

od_status thread_pool_create(int64_t thread_count, thread_pool **out_pool) {
  *out_pool = calloc(1, sizeof(thread_pool) + (size_t)thread_count * sizeof(pthread_t));
  return *out_pool ? OD_OK : od_out_of_memory();
}

void thread_pool_destroy(thread_pool *pool) {
  if (pool && has_own_threads(pool)) {
    atomic_store(&pool->stopping, true);
    atomic_fetch_add(&pool->epoch, 1);
    wake_sleepers(pool);
    for (int64_t i = 0; i < pool->started; i++) pthread_join(pool->threads[i], NULL);
  }
  free(pool);
}

// The thread is the host's, so it gets its own floating-point mode back.
static void work_on_lent_thread(void *untyped, size_t worker) {
  job *current = untyped;
  const float_mode own = float_mode_get();
  float_mode_set(current->mode);
  work_on(current, (int64_t)worker);
  float_mode_set(own);
}

void thread_pool_run(thread_pool *pool, const parallel_loop *loop) {
  if (loop->thread_count == 1 || loop->count / 2 < loop->grain ||
      (!loop->lender && atomic_exchange(&pool->busy, true))) {
    loop->task(loop->user_data, 0, loop->count, 0, loop->scratch);
    return;
  }
  const int64_t grains = loop->count / loop->grain, share = loop->thread_count * CHUNKS_PER_THREAD;
  job current = {.loop = loop,
                 .chunk = (grains > share ? grains / share : 1) * loop->grain,
                 .mode = float_mode_get()};
  if (loop->lender) {
    const int64_t workers = grains < loop->thread_count ? grains : loop->thread_count;
    loop->lender->run_workers(loop->lender->user_data, (size_t)workers, work_on_lent_thread,
                              &current);
    work_on(&current, 0);  // The host may have skipped every worker.
    return;
  }
  if (!has_own_threads(pool) || loop->thread_count > pool->most_wanted) {
    start_threads(pool, loop->thread_count);
  }
  atomic_store(&pool->posted, &current);
  atomic_fetch_add(&pool->epoch, 1);
  if (atomic_load(&pool->sleepers)) {
    work_and_wake(pool, &current);
  } else {
    work_on(&current, 0);
  }
  // Waits only for the workers that saw the job before it was withdrawn.
  atomic_store(&pool->posted, NULL);
  for (unsigned spins = 1; atomic_load(&pool->job_readers); spins++) relax(spins);
  atomic_store(&pool->busy, false);
}
