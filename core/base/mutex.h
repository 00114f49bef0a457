// A mutex that never hangs a forked child. If another thread held it at the fork, it is abandoned:
// what it guards may be half changed, and locking it fails for ever.
#ifndef CORE_BASE_MUTEX_H_
#define CORE_BASE_MUTEX_H_

#include <pthread.h>
#include <stdbool.h>

#include "core/base/fork.h"
#include "opdock/status.h"

// All zeros is unlocked. It needs no destruction.
typedef struct mutex {
  pthread_mutex_t native;
  _Atomic uint64_t checked;  // Which process last checked it, and with what result.
} mutex;

bool mutex_is_abandoned(mutex *self);

// `guarded` names what the mutex guards, for the error: "this context".
OD_MUST_USE od_status mutex_lock(mutex *self, const char *guarded);
void mutex_unlock(mutex *self);

// The same for work that is usually brief. A fork waits for it, so the mutex is rarely abandoned.
OD_MUST_USE od_status mutex_lock_briefly(mutex *self, const char *guarded);
void mutex_unlock_briefly(mutex *self);

// As mutex_lock_briefly, for a caller that can do without what it guards.
bool mutex_lock_unless_abandoned(mutex *self);

#endif  // CORE_BASE_MUTEX_H_
