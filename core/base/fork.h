// Surviving fork. A child has only the thread that forked, so it inherits whatever the other
// threads had locked or half changed.
#ifndef CORE_BASE_FORK_H_
#define CORE_BASE_FORK_H_

#include <stdatomic.h>
#include <stdint.h>

extern __attribute__((visibility("hidden"))) _Atomic uint32_t forks_since_start;

// Zero in the process that loaded this library, and one more in each child than in its parent.
static inline uint32_t fork_generation(void) {
  return atomic_load_explicit(&forks_since_start, memory_order_relaxed);
}

// A fork waits until no other thread is between these two calls, so that its child inherits no
// half-done dlopen or table change. It waits for a second at most, since the work in between may
// itself wait for the thread that forks. The calls nest.
void fork_guard_begin(void);
void fork_guard_end(void);

// GNU OpenMP hangs in a child whose parent had a team of threads. This takes that library's
// omp_pause_resource_all, and calls it before each fork to end the forking thread's team.
void fork_pause_openmp_with(int (*pause)(int kind));

#endif  // CORE_BASE_FORK_H_
