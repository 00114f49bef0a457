#include "core/base/scratch.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "core/base/limits.h"
#include "core/base/poison.h"

// The header of an allocation that did not fit in the stack. Its memory starts SCRATCH_ALIGNMENT
// bytes in.
typedef struct overflow {
  struct overflow *earlier;
} overflow;

struct scratch_stack {
  char *memory;
  uint64_t capacity;
  uint64_t used;  // This and `peak` include the overflows.
  uint64_t peak;
  overflow *overflows;
};

static uint64_t padded(uint64_t bytes) {
  return (bytes / SCRATCH_ALIGNMENT + 1) * SCRATCH_ALIGNMENT;
}

static void drop_overflow(scratch_stack *stack) {
  overflow *last = stack->overflows;
  stack->overflows = last->earlier;
  free(last);
}

static void destroy(scratch_stack *stack) {
  if (stack) free(stack->memory);
  free(stack);
}

scratch_stack *scratch_take(scratch_pool *pool) {
  for (int i = 0; i < SCRATCH_POOL_SLOTS; i++) {
    if (!atomic_load_explicit(&pool->slots[i], memory_order_relaxed)) continue;
    scratch_stack *stack = atomic_exchange(&pool->slots[i], NULL);
    if (stack) return stack;
  }
  return calloc(1, sizeof(scratch_stack));
}

void scratch_put_back(scratch_pool *pool, scratch_stack *stack) {
  while (stack->overflows) drop_overflow(stack);
  if (stack->peak > stack->capacity) {
    free(stack->memory);
    stack->memory = aligned_alloc(SCRATCH_ALIGNMENT, stack->peak);
    stack->capacity = stack->memory ? stack->peak : 0;
  }
  stack->used = stack->peak = 0;
  POISON(stack->memory, stack->capacity);
  for (int i = 0; i < SCRATCH_POOL_SLOTS; i++) {
    scratch_stack *empty = NULL;
    if (atomic_compare_exchange_strong(&pool->slots[i], &empty, stack)) return;
  }
  destroy(stack);
}

void scratch_pool_free(scratch_pool *pool) {
  for (int i = 0; i < SCRATCH_POOL_SLOTS; i++) destroy(atomic_load(&pool->slots[i]));
}

od_status scratch_push(scratch_stack *stack, uint64_t bytes, void **out_memory) {
  const bool sane = bytes <= MAX_TENSOR_BYTES;
  if (sane && stack->used + padded(bytes) <= stack->capacity) {
    *out_memory = stack->memory + stack->used;
  } else {
    overflow *extra =
        sane ? aligned_alloc(SCRATCH_ALIGNMENT, SCRATCH_ALIGNMENT + padded(bytes)) : NULL;
    if (!extra) {
      return od_errorf(OD_RESOURCE_EXHAUSTED, "cannot allocate %" PRIu64 " bytes of scratch memory",
                       bytes);
    }
    extra->earlier = stack->overflows;
    stack->overflows = extra;
    *out_memory = (char *)extra + SCRATCH_ALIGNMENT;
  }
  POISON(*out_memory, padded(bytes));
  UNPOISON(*out_memory, bytes);
  stack->used += padded(bytes);
  if (stack->used > stack->peak) stack->peak = stack->used;
  return OD_OK;
}

uint64_t scratch_used(const scratch_stack *stack) { return stack->used; }

void scratch_pop(scratch_stack *stack, uint64_t bytes) {
  if (stack->used > stack->capacity) drop_overflow(stack);
  stack->used -= padded(bytes);
}
