// Kernels' temporary memory. A call takes one stack from its context's shelf, without a lock. A
// stack that proved too small is regrown when it goes back, so a repeated call allocates nothing.
#ifndef CORE_BASE_SCRATCH_H_
#define CORE_BASE_SCRATCH_H_

#include "opdock/types.h"

enum { SCRATCH_ALIGNMENT = 64, SCRATCH_SHELF_PLACES = 64 };

typedef struct scratch_stack scratch_stack;

// All zeros is empty.
typedef struct scratch_shelf {
  _Atomic(scratch_stack *) places[SCRATCH_SHELF_PLACES];
} scratch_shelf;

// Null when out of memory.
scratch_stack *scratch_take(scratch_shelf *shelf);
void scratch_put_back(scratch_shelf *shelf, scratch_stack *stack);
void scratch_shelf_free(scratch_shelf *shelf);

OD_MUST_USE od_status scratch_push(scratch_stack *stack, uint64_t bytes, void **out_memory);

// Undoes the last push, which was of `bytes`.
void scratch_pop(scratch_stack *stack, uint64_t bytes);

#endif  // CORE_BASE_SCRATCH_H_
