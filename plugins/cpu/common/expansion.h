// A 1 by 1 convolution and the depthwise one that reads it, as one kernel. The wide tensor between
// them is made a few rows at a time, and so never leaves the cache.
#ifndef PLUGINS_CPU_COMMON_EXPANSION_H_
#define PLUGINS_CPU_COMMON_EXPANSION_H_

#include "plugins/cpu/common/products.h"

// A `fuse` for Conv2D. It is UNIMPLEMENTED unless it has claimed such a pair, with their epilogues.
od_status expansion_fuse(const product_routines *routines, od_fusion *fusion);

#endif  // PLUGINS_CPU_COMMON_EXPANSION_H_
