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

// The budget of the context that this thread is working for, or null. It is kept here because
// plugins allocate tensors without naming a context.
extern THREAD_LOCAL memory_budget *current_budget;

// Null when out of memory.
memory_budget *budget_create(uint64_t limit);

// Gives `bytes` back, and drops a reference. Accepts null.
void budget_release(memory_budget *self, uint64_t bytes);

// Whether the bytes fit both the budget, which may be null, and the machine's memory. Linux would
// grant more than the machine has, and then kill the process.
bool budget_has_room(const memory_budget *self, uint64_t bytes);

// The same check; and if the bytes fit, they are charged to the budget.
bool budget_charge(memory_budget *self, uint64_t bytes);

// Without a budget, a smaller request is not checked against the machine's memory.
enum { ALWAYS_PLAUSIBLE_BYTES = 256 << 20 };

// The error "out of memory for WHAT". It gives the budget's figures, if there is one.
__attribute__((returns_nonnull)) OD_MUST_USE od_status budget_error(const memory_budget *self,
                                                                    const char *what);

#endif  // CORE_TENSOR_BUDGET_H_
