// What the arithmetic kernels share: their entries, their state, scratch memory and threads.
#ifndef PLUGINS_CPU_COMMON_KERNEL_H_
#define PLUGINS_CPU_COMMON_KERNEL_H_

#include "opdock/plugin.h"
#include "opdock/sdk/state.h"

// Declares a kernel entry for any CPU. The remaining arguments are fields of od_kernel_def.
#define PORTABLE_KERNEL(op, constraints, ...)                                                    \
  OD_KERNEL(op, OD_DEVICE_CPU, constraints, OD_PRIORITY_PORTABLE, .flags = OD_KERNEL_CONCURRENT, \
            __VA_ARGS__)

// The work that is worth a task of its own, counted in cheap operations on one element.
// Handing tasks to another core takes a microsecond or two, which only several of them repay.
enum { TASK_COST = 1 << 15, LEAST_SHARED_COST = 4 * TASK_COST };

enum { CACHE_LINE = 64 };

static inline int64_t min_int(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t max_int(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t round_up(int64_t a, int64_t multiple) {
  return divide_up(a, multiple) * multiple;
}

// The size of the fewest equal blocks, of `most` at most and a multiple of `unit`, that cover
// `count`.
static inline int64_t even_block(int64_t count, int64_t most, int64_t unit) {
  const int64_t blocks = divide_up(count, max_int(most / unit, 1) * unit);
  return round_up(divide_up(count, blocks), unit);
}

// The address of an element, given the size of one.
static inline const void *element_at(const void *first, int64_t index, int64_t size) {
  return (const char *)first + index * size;
}

static inline void *mutable_element_at(void *first, int64_t index, int64_t size) {
  return (char *)first + index * size;
}

// For prefetching, since it may lie outside any object.
static inline const void *address_at(const void *base, int64_t bytes) {
  return (const void *)((intptr_t)base + bytes);  // NOLINT(performance-no-int-to-ptr)
}

static inline void prefetch_at(const void *base, int64_t bytes) {
  __builtin_prefetch(address_at(base, bytes));
}

// Scratch memory for `count` elements, refused if its size overflows.
od_status scratch_elements(od_compute *call, int64_t count, int64_t size, void **out_memory);

// Does the items [begin, end). `scratch` is the running thread's own.
typedef void (*items_fn)(const void *job, int64_t begin, int64_t end, void *scratch);

// Runs `count` items on the host's threads, and polls for cancellation between batches of them.
// `item_cost` is in the unit of TASK_COST.
od_status parallel_items(od_compute *call, int64_t count, double item_cost, int64_t scratch_bytes,
                         items_fn run, const void *job);

#endif  // PLUGINS_CPU_COMMON_KERNEL_H_
