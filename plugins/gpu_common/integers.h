// Arithmetic on sizes.
#ifndef PLUGINS_GPU_COMMON_INTEGERS_H_
#define PLUGINS_GPU_COMMON_INTEGERS_H_

#include <stdint.h>

static inline int64_t divide_up(int64_t count, int64_t size) { return (count + size - 1) / size; }

static inline int64_t min_int(int64_t a, int64_t b) { return a < b ? a : b; }

static inline int64_t max_int(int64_t a, int64_t b) { return a > b ? a : b; }

#endif  // PLUGINS_GPU_COMMON_INTEGERS_H_
