// The kernel cache's key: everything that decides which kernel a call gets, as a sequence of words.
#ifndef SDK_FRAMEWORKS_COMMON_KERNEL_KEY_H_
#define SDK_FRAMEWORKS_COMMON_KERNEL_KEY_H_

#include "sdk/frameworks/common/call.h"

// Words beyond the capacity are counted, but not stored.
typedef struct kernel_key {
  uint64_t *words;
  size_t capacity;
  size_t length;
  uint64_t hash;
} kernel_key;

// The key includes the inputs' shapes only if `is_sized` is true.
kernel_key kernel_key_write(const bridge_call *call, bool is_sized, uint64_t *words,
                            size_t capacity);

#endif  // SDK_FRAMEWORKS_COMMON_KERNEL_KEY_H_
