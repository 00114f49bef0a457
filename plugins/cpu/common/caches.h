// Block sizes that follow the processor's caches. They never decide the order of a sum.
#ifndef PLUGINS_CPU_COMMON_CACHES_H_
#define PLUGINS_CPU_COMMON_CACHES_H_

#include <stdint.h>

// The size of a block that is read again and again: half of the L2 cache.
int64_t cache_block_bytes(void);

#endif  // PLUGINS_CPU_COMMON_CACHES_H_
