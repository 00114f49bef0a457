#include "opdock/sdk/lock.h"

// How many forks lie between this process and the one that loaded the plugin. It changes only while
// there is one thread.
static uint64_t fork_count;

// Held while a lock is tried for the first time in a process.
static pthread_mutex_t adoption = PTHREAD_MUTEX_INITIALIZER;

static void after_fork_in_child(void) {
  fork_count++;
  pthread_mutex_init(&adoption, NULL);
}

// The C library drops the handler when the plugin is unmapped.
__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(NULL, NULL, after_fork_in_child);
}

static bool is_adopted(od_lock *lock) {
  return __atomic_load_n(&lock->fork_count, __ATOMIC_ACQUIRE) == fork_count;
}

// No thread of this process takes a lock before it is adopted, so a holder was one of the parent's.
bool od_lock_is_abandoned(od_lock *lock) {
  if (is_adopted(lock)) return false;
  pthread_mutex_lock(&adoption);
  if (!is_adopted(lock) && pthread_mutex_trylock(&lock->mutex) == 0) {
    pthread_mutex_unlock(&lock->mutex);
    __atomic_store_n(&lock->fork_count, fork_count, __ATOMIC_RELEASE);
  }
  pthread_mutex_unlock(&adoption);
  return !is_adopted(lock);
}

od_status od_lock_acquire(od_lock *lock) {
  if (od_lock_is_abandoned(lock)) {
    return od_errorf(OD_FAILED_PRECONDITION,
                     "another thread was using it when this process was forked");
  }
  pthread_mutex_lock(&lock->mutex);
  return OD_OK;
}

void od_lock_release(od_lock *lock) { pthread_mutex_unlock(&lock->mutex); }
