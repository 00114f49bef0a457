#include "core/base/fork.h"

#include <pthread.h>
#include <time.h>

#include "core/base/rcu.h"

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

// Each Python wheel may bring its own copy of the OpenMP library.
enum { MOST_OPENMP_LIBRARIES = 16, OMP_PAUSE_SOFT = 1 };

_Atomic uint32_t forks_since_start;

static pthread_rwlock_t guard = PTHREAD_RWLOCK_INITIALIZER;
static THREAD_LOCAL uint32_t guard_depth;
static THREAD_LOCAL bool excludes_others;
static int (*_Atomic openmp_pauses[MOST_OPENMP_LIBRARIES])(int kind);

static void before_fork(void) {
  for (int i = 0; i < MOST_OPENMP_LIBRARIES; i++) {
    int (*pause)(int) = atomic_load(&openmp_pauses[i]);
    if (pause) pause(OMP_PAUSE_SOFT);
  }
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec++;
  // A plugin that forks while it starts would be waiting for itself.
  excludes_others = !guard_depth && pthread_rwlock_timedwrlock(&guard, &deadline) == 0;
}

static void after_fork_in_parent(void) {
  if (excludes_others) pthread_rwlock_unlock(&guard);
  excludes_others = false;
}

static void after_fork_in_child(void) {
  atomic_fetch_add(&forks_since_start, 1);
  // The child's thread has a new id, so it cannot unlock the guard, and makes it afresh instead.
  // ThreadSanitizer must be told that this releases it.
#ifdef __SANITIZE_THREAD__
  if (excludes_others) {
    __tsan_mutex_pre_unlock(&guard, 0);
    __tsan_mutex_post_unlock(&guard, 0);
  }
#endif
  excludes_others = false;
  guard = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
  if (guard_depth) pthread_rwlock_rdlock(&guard);
}

// Handlers run before a fork in the reverse of this order. So this one, which waits for guarded
// work to end, runs before the one that locks the list of readers, which that work may need.
__attribute__((constructor)) static void watch_forks(void) {
  rcu_watch_forks();
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

void fork_guard_begin(void) {
  if (!guard_depth++ && !excludes_others) pthread_rwlock_rdlock(&guard);
}

void fork_guard_end(void) {
  if (!--guard_depth && !excludes_others) pthread_rwlock_unlock(&guard);
}

void fork_pause_openmp_with(int (*pause)(int kind)) {
  for (int i = 0; i < MOST_OPENMP_LIBRARIES; i++) {
    int (*listed)(int) = NULL;
    if (atomic_compare_exchange_strong(&openmp_pauses[i], &listed, pause) || listed == pause)
      return;
  }
}
