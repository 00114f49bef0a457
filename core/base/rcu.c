#include "core/base/rcu.h"

#include <linux/membarrier.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

THREAD_LOCAL rcu_reader rcu_this_thread;
_Atomic uint64_t rcu_epoch = 1;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t thread_exit;
static bool has_thread_exit;
static bool has_membarrier;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;  // Guards the rest.
static rcu_reader *readers;
static rcu_link *retired;
// The open sections of threads that could not be added to `readers`. While there is one, nothing is
// freed.
static int64_t unlisted_sections;

static void unlist(void *reader) {
  pthread_mutex_lock(&lock);
  rcu_reader **link = &readers;
  while (*link && *link != reader) link = &(*link)->next;
  if (*link) *link = (*link)->next;
  pthread_mutex_unlock(&lock);
  rcu_this_thread.is_listed = rcu_this_thread.needs_no_fence = false;
}

static void before_fork(void) { pthread_mutex_lock(&lock); }

static void after_fork_in_parent(void) { pthread_mutex_unlock(&lock); }

// The child has no other reader. What has been retired is left for the parent to destroy.
static void after_fork_in_child(void) {
  rcu_reader *self = &rcu_this_thread;
  self->next = NULL;
  readers = self->is_listed ? self : NULL;
  unlisted_sections = !self->is_listed && atomic_load(&self->entered_at);
  retired = NULL;
  pthread_mutex_unlock(&lock);
}

static void set_up(void) {
  has_thread_exit = pthread_key_create(&thread_exit, unlist) == 0;
  const long commands = syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0);
  has_membarrier = commands > 0 && commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED;
}

void rcu_watch_forks(void) {
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

void rcu_enter_slowly(void) {
  rcu_reader *self = &rcu_this_thread;
  if (!self->is_listed) {
    pthread_once(&once, set_up);
    self->is_listed = has_thread_exit && pthread_setspecific(thread_exit, self) == 0;
    self->needs_no_fence = self->is_listed && has_membarrier;
    pthread_mutex_lock(&lock);
    if (self->is_listed) {
      self->next = readers;
      readers = self;
    } else {
      unlisted_sections++;
    }
    pthread_mutex_unlock(&lock);
  }
  atomic_exchange(&self->entered_at, atomic_load(&rcu_epoch));
}

// Unlinks and returns the retired objects that no open section can still see, the oldest first.
static rcu_link *take_reclaimable(void) {
  uint64_t oldest = unlisted_sections ? 0 : UINT64_MAX;
  for (const rcu_reader *each = readers; each; each = each->next) {
    const uint64_t entered_at = atomic_load(&each->entered_at);
    if (entered_at && entered_at < oldest) oldest = entered_at;
  }
  rcu_link *reclaimable = NULL;
  for (rcu_link **link = &retired; *link;) {
    rcu_link *each = *link;
    if (each->epoch > oldest) {
      link = &each->next;
      continue;
    }
    *link = each->next;
    each->next = reclaimable;
    reclaimable = each;
  }
  return reclaimable;
}

void rcu_leave_slowly(uint64_t entered_at) {
  rcu_reader *self = &rcu_this_thread;
  atomic_exchange(&self->entered_at, 0);
  if (self->is_listed && entered_at == atomic_load(&rcu_epoch)) return;
  pthread_mutex_lock(&lock);
  unlisted_sections -= !self->is_listed;
  rcu_link *reclaimable = take_reclaimable();
  pthread_mutex_unlock(&lock);
  while (reclaimable) {
    const rcu_link each = *reclaimable;
    each.destroy(each.object);
    reclaimable = each.next;
  }
}

// Makes every thread's stores so far visible here, and ours there.
static bool fence_all_threads(void) {
  pthread_mutex_lock(&lock);
  const bool is_alone = !readers || (readers == &rcu_this_thread && !readers->next);
  pthread_mutex_unlock(&lock);
  return is_alone || !has_membarrier ||
         (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0 &&
          syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0);
}

void rcu_retire(rcu_link *link, void (*destroy)(void *object), void *object) {
  *link = (rcu_link){atomic_fetch_add(&rcu_epoch, 1) + 1, destroy, object, NULL};
  // If a sandbox has since forbidden the fence, keeping the object is the only safe course.
  if (!fence_all_threads()) return;
  pthread_mutex_lock(&lock);
  link->next = retired;
  retired = link;
  pthread_mutex_unlock(&lock);
}
