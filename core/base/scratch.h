// Kernels' temporary memory. A call takes one stack from its context's pool, without a lock. A
// stack that proved too small is regrown when it goes back, so a repeated call allocates nothing,
// unless it needs more than 32 MiB.
#ifndef CORE_BASE_SCRATCH_H_
#define CORE_BASE_SCRATCH_H_

#include "core/base/host_memory.h"

enum { SCRATCH_ALIGNMENT = 64, SCRATCH_POOL_SLOTS = 64 };

typedef struct scratch_stack scratch_stack;

typedef struct scratch_pool {
  memory_cache cache;
  _Atomic(scratch_stack *) slots[SCRATCH_POOL_SLOTS];
} scratch_pool;

void scratch_pool_init(scratch_pool *pool);

// Frees the idle stacks.
void scratch_pool_trim(scratch_pool *pool);

// Null when out of memory.
scratch_stack *scratch_take(scratch_pool *pool);
void scratch_put_back(scratch_pool *pool, scratch_stack *stack);
void scratch_pool_free(scratch_pool *pool);

OD_MUST_USE od_status scratch_push(scratch_stack *stack, uint64_t bytes, void **out_memory);

// The bytes that have been pushed and not popped.
uint64_t scratch_used(const scratch_stack *stack);

// Undoes the last push, which was of `bytes`.
void scratch_pop(scratch_stack *stack, uint64_t bytes);

#endif  // CORE_BASE_SCRATCH_H_
