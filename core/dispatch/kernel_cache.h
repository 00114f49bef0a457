// The kernels of the ops that a context runs by name.
//
// A stateless kernel lives as long as its entry in the call table, which evicts. A kernel that may
// hold state is also kept in a second table, which does not, so that an evicted call finds the same
// kernel again. Both forget a stream's kernels when the host releases the stream.
#ifndef CORE_DISPATCH_KERNEL_CACHE_H_
#define CORE_DISPATCH_KERNEL_CACHE_H_

#include "core/dispatch/call_table.h"

// A kernel that the tables and the calls in flight share.
typedef struct shared_kernel {
  refcount references;
  const kernel *kernel;
  od_stream *stream;  // That the call named. The keys hold its address, so it must not be reused.
  // For a kernel that may hold state: its op, stream and bound attributes, as text. Otherwise null.
  const char *state_key;
  struct shared_kernel *next_dropped;
  arena memory;  // Holds all of this.
} shared_kernel;

// Accepts null.
void shared_kernel_release(void *untyped);

typedef struct kernel_cache {
  call_table calls;
  refcount references;  // The context's, and one for each stream that it watches.
  mutex lock;           // Guards changes to the table of calls, and the rest.
  name_map stateful;    // Of shared_kernel, by `state_key`.
  pointer_list watched_streams;
} kernel_cache;

// Null when out of memory.
kernel_cache *kernel_cache_create(void);

// Destroys the kernels, and drops the context's reference. Accepts null.
void kernel_cache_close(kernel_cache *self);

// For the rest, the caller is in an RCU section.

// A new reference to the stateful kernel that has this key; or null.
OD_MUST_USE od_status kernel_cache_find_stateful(kernel_cache *self, const char *state_key,
                                                 shared_kernel **out_kernel);

// Keeps a new stateful kernel. If another thread has just done so for the same call, the caller's
// reference `*made` is replaced by one to that kernel, so that there is only one state.
OD_MUST_USE od_status kernel_cache_keep_stateful(kernel_cache *self, shared_kernel **made);

// Tries to put the call in the table. If that fails, the next such call only has more to do.
void kernel_cache_add_call(kernel_cache *self, uint64_t hash, const od_op_call *call,
                           const od_tensor *const *inputs, int64_t input_count,
                           shared_kernel *chosen, uint64_t generation);

// Drops the kernels of plugins that have been unloaded or replaced.
void kernel_cache_sweep(kernel_cache *self);

#endif  // CORE_DISPATCH_KERNEL_CACHE_H_
