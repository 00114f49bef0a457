#include "plugins/cpu/common/caches.h"

#include <stdatomic.h>
#include <unistd.h>

#include "plugins/cpu/common/kernel.h"

// A virtual machine may report anything, and a very large L2 cache is shared by several cores.
enum { LEAST_L2_BYTES = 256 << 10, USUAL_L2_BYTES = 512 << 10, MOST_L2_BYTES = 2 << 20 };

int64_t cache_block_bytes(void) {
  static _Atomic int64_t known;  // An older C library asks the processor each time, which is slow.
  int64_t bytes = atomic_load_explicit(&known, memory_order_relaxed);
  if (bytes) return bytes;
  const int64_t reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  bytes =
      min_int(max_int(reported > 0 ? reported : USUAL_L2_BYTES, LEAST_L2_BYTES), MOST_L2_BYTES) / 2;
  atomic_store_explicit(&known, bytes, memory_order_relaxed);
  return bytes;
}
