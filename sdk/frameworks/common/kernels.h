// Keeps kernels between calls. Which kernel a call gets depends on that call alone: a stateless
// op's CPU kernel is made for the inputs' exact shapes, and any other kernel for all shapes.
#ifndef SDK_FRAMEWORKS_COMMON_KERNELS_H_
#define SDK_FRAMEWORKS_COMMON_KERNELS_H_

#include "sdk/frameworks/common/call.h"

// A cache that holds more evicts the stateless kernels that were used longest ago. It never evicts
// a stateful kernel, and refuses to add one instead.
enum { MOST_KEPT_KERNELS = 1024 };

typedef struct kept_kernel kept_kernel;

// For the kernels of one op.
OD_MUST_USE od_status kernel_cache_create(kernel_cache **out_cache);

// Gives a node of a stateful op a cache of its own. Any other gets null, and uses its op's cache.
OD_MUST_USE od_status kernel_cache_for_node(const od_bridge_op *op, kernel_cache **out_cache);

// Call it when no call uses the cache. Accepts null.
void kernel_cache_destroy(kernel_cache *self);

// Finds or makes the call's kernel, which then is not evicted until kernel_give_back. Both are
// thread-safe. The second may destroy a kernel of any binding, so its caller must not be in
// binding_run.
OD_MUST_USE od_status kernel_take(const bridge_call *call, kept_kernel **out_kernel,
                                  od_prepared **out_prepared);
void kernel_give_back(kept_kernel *kernel);

#endif  // SDK_FRAMEWORKS_COMMON_KERNELS_H_
