// A context's limit on the host memory of its tensors. Each tensor that is charged to it holds a
// reference, since a tensor may outlive its context.
#ifndef CORE_TENSOR_BUDGET_H_
#define CORE_TENSOR_BUDGET_H_

#include "core/base/rcu.h"
#include "core/base/refcount.h"
#include "opdock/status.h"

typedef struct memory_budget {
  refcount references;
  uint64_t limit;
  _Atomic uint64_t used;
} memory_budget;

// That of the context which this thread is working for, or null. Plugins allocate without naming
// a context.
extern THREAD_LOCAL memory_budget *current_budget;

// Null when out of memory.
memory_budget *budget_create(uint64_t limit);

// Gives `bytes` back, and drops a reference. Accepts null.
void budget_release(memory_budget *self, uint64_t bytes);

// Whether the bytes fit the budget, which may be null, and the machine. Linux would promise more
// than it has, and then kill the process.
bool budget_has_room(const memory_budget *self, uint64_t bytes);

// The same, and if so the budget is charged.
bool budget_charge(memory_budget *self, uint64_t bytes);

// Smaller requests need no check unless there is a budget.
enum { ALWAYS_PLAUSIBLE_BYTES = 256 << 20 };

// "out of memory for WHAT", and the budget if there is one.
__attribute__((returns_nonnull)) OD_MUST_USE od_status budget_error(const memory_budget *self,
                                                                    const char *what);

#endif  // CORE_TENSOR_BUDGET_H_
