#include "core/base/exit_watch.h"

#include <stdatomic.h>
#include <stddef.h>

#include "core/base/fork.h"
#include "core/base/rcu.h"

// The C++ ABI's form of atexit. Unlike atexit, it lets a handler be removed, so arming the watch
// again does not make the list of handlers grow.
int __cxa_atexit(void (*handler)(void *), void *argument, void *owner);
void __cxa_finalize(void *owner);

static atomic_bool has_fired;
static THREAD_LOCAL bool is_taking_back;

static void fire(void *unused) {
  (void)unused;
  if (!is_taking_back) atomic_store(&has_fired, true);
}

void exit_watch_arm(void) {
  fork_guard_begin();
  is_taking_back = true;
  __cxa_finalize(&has_fired);
  is_taking_back = false;
  (void)__cxa_atexit(fire, NULL, &has_fired);
  fork_guard_end();
}

bool exit_watch_has_fired(void) { return atomic_load(&has_fired); }
