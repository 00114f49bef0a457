#include "core/base/mutex.h"

#include <sched.h>

// The low bits of `checked`. Its high half is the fork generation that they describe.
enum { USABLE, BEING_CHECKED, ABANDONED };

static uint64_t in_this_process(uint64_t state) {
  return (uint64_t)fork_generation() << 32 | state;
}

// The first use in a child checks the mutex. No thread of the child can have locked it before that.
bool mutex_is_abandoned(mutex *self) {
  for (uint64_t seen = atomic_load(&self->checked);; seen = atomic_load(&self->checked)) {
    if (seen == in_this_process(USABLE)) return false;
    if (seen == in_this_process(ABANDONED)) return true;
    if (seen == in_this_process(BEING_CHECKED)) {
      sched_yield();
    } else if (atomic_compare_exchange_strong(&self->checked, &seen,
                                              in_this_process(BEING_CHECKED))) {
      const bool is_free = pthread_mutex_trylock(&self->native) == 0;
      if (is_free) pthread_mutex_unlock(&self->native);
      atomic_store(&self->checked, in_this_process(is_free ? USABLE : ABANDONED));
    }
  }
}

od_status mutex_lock(mutex *self, const char *guarded) {
  if (mutex_is_abandoned(self)) {
    return od_errorf(OD_FAILED_PRECONDITION,
                     "this process was forked while another thread was using %s, so it cannot be "
                     "used here; make a new context after the fork",
                     guarded);
  }
  pthread_mutex_lock(&self->native);
  return OD_OK;
}

void mutex_unlock(mutex *self) { pthread_mutex_unlock(&self->native); }

od_status mutex_lock_briefly(mutex *self, const char *guarded) {
  fork_guard_begin();
  od_status status = mutex_lock(self, guarded);
  if (status) fork_guard_end();
  return status;
}

void mutex_unlock_briefly(mutex *self) {
  mutex_unlock(self);
  fork_guard_end();
}

bool mutex_lock_unless_abandoned(mutex *self) {
  od_status abandoned = mutex_lock_briefly(self, "");
  od_status_free(abandoned);
  return !abandoned;
}
