// Read-copy-update (RCU): frees what a reload or a cache eviction replaces, once no call that could
// still see it is in flight. Readers take no lock and write only memory of their own thread; the
// rare writer pays for the ordering.
//
// This is the only state that a process's contexts share, besides the plugins that stay mapped.
#ifndef CORE_BASE_RCU_H_
#define CORE_BASE_RCU_H_

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

// The other TLS models cost a function call for each access, and abort the process if they cannot
// allocate.
#define THREAD_LOCAL __attribute__((tls_model("initial-exec"))) _Thread_local

typedef struct rcu_reader {
  // The epoch at which this thread entered its section. Zero outside a section.
  _Atomic uint64_t entered_at;
  bool is_listed;
  bool needs_no_fence;
  struct rcu_reader *next;
} rcu_reader;

extern THREAD_LOCAL rcu_reader rcu_this_thread;
extern __attribute__((visibility("hidden"))) _Atomic uint64_t rcu_epoch;

void rcu_enter_slowly(void);
void rcu_leave_slowly(uint64_t entered_at);

// Starts a read-side section: nothing that is retired from now on is freed before the section ends.
// Sections nest. Give the result to rcu_leave.
static inline bool rcu_enter(void) {
  rcu_reader *self = &rcu_this_thread;
  if (atomic_load_explicit(&self->entered_at, memory_order_relaxed)) return false;
  if (__builtin_expect(self->needs_no_fence, true)) {
    atomic_store_explicit(&self->entered_at, atomic_load(&rcu_epoch), memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
  } else {
    rcu_enter_slowly();
  }
  return true;
}

// Ends a section. It may destroy retired objects, so the caller must hold no lock.
static inline void rcu_leave(bool is_outermost) {
  rcu_reader *self = &rcu_this_thread;
  if (!is_outermost) return;
  const uint64_t entered_at = atomic_load_explicit(&self->entered_at, memory_order_relaxed);
  atomic_store_explicit(&self->entered_at, 0, memory_order_release);
  atomic_signal_fence(memory_order_seq_cst);
  if (__builtin_expect(!self->needs_no_fence || entered_at != atomic_load(&rcu_epoch), false)) {
    rcu_leave_slowly(entered_at);
  }
}

// The link by which a retired object is queued. It is part of the object, so retiring allocates
// nothing.
typedef struct rcu_link {
  uint64_t epoch;
  void (*destroy)(void *object);
  void *object;
  struct rcu_link *next;
} rcu_link;

// Queues an object that new sections can no longer reach. It is destroyed when all the sections
// that began before this call have ended. Call it inside a section.
void rcu_retire(rcu_link *link, void (*destroy)(void *object), void *object);

// Call it once, before any section.
void rcu_watch_forks(void);

#endif  // CORE_BASE_RCU_H_
