// Caches kernels between calls. Which kernel a call gets depends on that call alone: a stateless
// op's CPU kernel is created for the inputs' exact shapes, and any other kernel for all shapes.
#ifndef SDK_FRAMEWORKS_COMMON_KERNELS_H_
#define SDK_FRAMEWORKS_COMMON_KERNELS_H_

#include "sdk/frameworks/common/call.h"

// Past this size, a cache evicts its least recently used stateless kernel. It never evicts a
// stateful kernel; it refuses to add another instead.
enum { MAX_CACHED_KERNELS = 1024 };

typedef struct cached_kernel cached_kernel;

// A cache holds the kernels of one op.
OD_MUST_USE od_status kernel_cache_create(kernel_cache **out_cache);

// Creates a cache for one node, if its op is stateful. Otherwise it gives null, and the node uses
// its op's cache.
OD_MUST_USE od_status kernel_cache_for_node(const od_bridge_op *op, kernel_cache **out_cache);

// Call it when no call uses the cache. Accepts null.
void kernel_cache_destroy(kernel_cache *self);

// kernel_acquire finds or creates the call's kernel, which is not evicted until kernel_release.
// Both are thread-safe. kernel_release may destroy a kernel of any stream binding, so do not call
// it inside binding_run.
OD_MUST_USE od_status kernel_acquire(const bridge_call *call, cached_kernel **out_kernel,
                                     od_prepared **out_prepared);
void kernel_release(cached_kernel *kernel);

#endif  // SDK_FRAMEWORKS_COMMON_KERNELS_H_
