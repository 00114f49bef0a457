#include "core/base/fork_guard.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

static pthread_rwlock_t guard = PTHREAD_RWLOCK_INITIALIZER;
static _Atomic(pthread_t) forking_thread;

static void before_fork(void) {
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec++;
  if (pthread_rwlock_timedwrlock(&guard, &deadline) == 0)
    atomic_store(&forking_thread, pthread_self());
}

static void after_fork_in_parent(void) {
  pthread_t self = pthread_self();
  if (atomic_compare_exchange_strong(&forking_thread, &self, 0)) pthread_rwlock_unlock(&guard);
}

static void after_fork_in_child(void) {
  atomic_store(&forking_thread, 0);
  guard = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
}

static void watch_forks(void) {
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

void fork_guard_begin(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  pthread_rwlock_rdlock(&guard);
}

void fork_guard_end(void) { pthread_rwlock_unlock(&guard); }
