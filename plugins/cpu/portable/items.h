// For kernels that work on items of any size: one element, or a slice of several.
#ifndef PLUGINS_CPU_PORTABLE_ITEMS_H_
#define PLUGINS_CPU_PORTABLE_ITEMS_H_

#include <stdint.h>
#include <string.h>

// The grain of a parallel loop whose items each touch `bytes`.
static inline int64_t grain_for_bytes(int64_t bytes) { return (1 << 17) / (bytes + 8) + 1; }

// The commonest sizes are plain moves instead of calls.
static inline void copy_item(void *target, const void *source, int64_t size) {
  if (size == 4) {
    memcpy(target, source, 4);
  } else if (size == 8) {
    memcpy(target, source, 8);
  } else {
    memcpy(target, source, (size_t)size);
  }
}

#endif  // PLUGINS_CPU_PORTABLE_ITEMS_H_
