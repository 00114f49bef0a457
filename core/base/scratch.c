#include "core/base/scratch.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "core/base/limits.h"
#include "core/base/machine.h"
#include "core/base/poison.h"

enum { MOST_KEPT_BYTES = 32 << 20, ALWAYS_KEPT_BYTES = 1 << 20, CALLS_BETWEEN_DECAYS = 4096 };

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
  uint64_t recent_peak;  // Since the last decay.
  uint32_t calls;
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

static void resize(scratch_stack *stack, uint64_t bytes) {
  free(stack->memory);
  stack->memory = bytes ? aligned_alloc(SCRATCH_ALIGNMENT, bytes) : NULL;
  if (!stack->memory) bytes = 0;
  host_memory_count(0, (int64_t)(bytes - stack->capacity));
  stack->capacity = bytes;
}

static void destroy(scratch_stack *stack) {
  if (stack) resize(stack, 0);
  free(stack);
}

static scratch_stack *take_slot(scratch_pool *pool, int slot) {
  if (!atomic_load_explicit(&pool->slots[slot], memory_order_relaxed)) return NULL;
  return atomic_exchange(&pool->slots[slot], NULL);
}

static void keep(scratch_pool *pool, scratch_stack *stack) {
  for (int i = 0; i < SCRATCH_POOL_SLOTS; i++) {
    scratch_stack *empty = NULL;
    if (atomic_compare_exchange_strong(&pool->slots[i], &empty, stack)) return;
  }
  destroy(stack);
}

void scratch_pool_trim(scratch_pool *pool) {
  for (int i = 0; i < SCRATCH_POOL_SLOTS; i++) destroy(take_slot(pool, i));
}

static void trim(memory_cache *pool) { scratch_pool_trim((scratch_pool *)pool); }

void scratch_pool_init(scratch_pool *pool) { memory_cache_join(&pool->cache, trim); }

// Empties each idle stack that has been much too large since the last decay.
static void decay(scratch_pool *pool) {
  for (int i = 0; i < SCRATCH_POOL_SLOTS; i++) {
    scratch_stack *stack = take_slot(pool, i);
    if (!stack) continue;
    if (stack->capacity > ALWAYS_KEPT_BYTES + 4 * stack->recent_peak) resize(stack, 0);
    stack->recent_peak = 0;
    keep(pool, stack);
  }
}

scratch_stack *scratch_take(scratch_pool *pool) {
  for (int i = 0; i < SCRATCH_POOL_SLOTS; i++) {
    scratch_stack *stack = take_slot(pool, i);
    if (stack) return stack;
  }
  return calloc(1, sizeof(scratch_stack));
}

void scratch_put_back(scratch_pool *pool, scratch_stack *stack) {
  while (stack->overflows) drop_overflow(stack);
  if (stack->peak > stack->capacity && stack->peak <= MOST_KEPT_BYTES) resize(stack, stack->peak);
  if (stack->peak > stack->recent_peak) stack->recent_peak = stack->peak;
  stack->used = stack->peak = 0;
  POISON(stack->memory, stack->capacity);
  const bool is_due = ++stack->calls % CALLS_BETWEEN_DECAYS == 0;
  keep(pool, stack);
  if (is_due) decay(pool);
}

void scratch_pool_free(scratch_pool *pool) {
  memory_cache_leave(&pool->cache);
  scratch_pool_trim(pool);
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
    machine_prefer_huge_pages(extra, bytes);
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
