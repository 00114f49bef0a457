#include "core/tensor/budget.h"

#include <inttypes.h>

#include "core/base/machine.h"

THREAD_LOCAL memory_budget *current_budget;

memory_budget *budget_create(uint64_t limit) {
  memory_budget *self = calloc(1, sizeof *self);
  if (!self) return NULL;
  atomic_init(&self->references, 1);
  self->limit = limit;
  return self;
}

void budget_release(memory_budget *self, uint64_t bytes) {
  if (!self) return;
  atomic_fetch_sub(&self->used, bytes);
  if (refcount_drop(&self->references)) free(self);
}

bool budget_has_room(const memory_budget *self, uint64_t bytes) {
  if (bytes > ALWAYS_PLAUSIBLE_BYTES && bytes > machine_memory_bytes()) return false;
  return !self || bytes <= self->limit - atomic_load(&self->used);
}

bool budget_charge(memory_budget *self, uint64_t bytes) {
  if (!budget_has_room(NULL, bytes)) return false;
  if (!self) return true;
  uint64_t used = atomic_load(&self->used);
  while (bytes <= self->limit - used) {
    if (atomic_compare_exchange_weak(&self->used, &used, used + bytes)) return true;
  }
  return false;
}

od_status budget_error(const memory_budget *self, const char *what) {
  if (!self) return od_errorf(OD_RESOURCE_EXHAUSTED, "out of memory for %s", what);
  return od_errorf(OD_RESOURCE_EXHAUSTED,
                   "out of memory for %s, with %" PRIu64 " bytes of a budget of %" PRIu64 " in use",
                   what, atomic_load(&self->used), self->limit);
}
