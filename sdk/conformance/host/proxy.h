// The host as the plugin under test sees it. It stands between the plugin and the core, so that it
// can guard what it hands out, make calls fail, and behave in every way that a host may.
#ifndef SDK_CONFORMANCE_HOST_PROXY_H_
#define SDK_CONFORMANCE_HOST_PROXY_H_

#include "opdock/abi.h"
#include "sdk/conformance/host/guard.h"

typedef enum loop_style {
  LOOP_WHOLE,      // One worker gets the whole range.
  LOOP_SCATTERED,  // Several take a grain each in turn, from the last to the first.
  LOOP_REAL        // The core's threads, and its scratch memory.
} loop_style;

typedef struct proxy_behaviour {
  bool has_larger_structs;
  bool ends_at_guard;  // Outputs that the kernel allocates end at a guard page, rather than start.
  uint8_t poison;
  loop_style loops;
  uint64_t takeable_inputs;  // A bit for each.
} proxy_behaviour;

// What the plugin has done. Whoever reads a field clears it first.
typedef struct proxy_record {
  atomic_bool declined;
  atomic_bool computed;
  atomic_bool asked_for_input;
  atomic_bool divisible_loop;
  atomic_bool wrong_output;  // The core refused an output that the kernel set.
} proxy_record;

extern proxy_behaviour proxy;
extern proxy_record proxy_seen;

const od_host *proxy_host(void);

// Memory for a struct whose last member, `visible`, goes to the plugin. It ends at a guard page:
// at once, or after the fields of a later ABI.
guarded *proxy_take_struct(size_t bytes, const char *name);
uint32_t proxy_struct_size(size_t bytes);
#define PROXY_OF(type, pointer) ((type *)((char *)(pointer)-offsetof(type, visible)))

// A host tensor in guarded memory, which it releases.
od_tensor *proxy_guarded_tensor(guarded *memory, od_dtype dtype, od_shape shape);

// One of the plugin's definitions, with what its callbacks expect to be told.
typedef struct proxied {
  const od_op_def *op;
  const od_kernel_def *entry;
  void *plugin_state;
} proxied;

// Definitions for the core, whose callbacks lead to those of `original`, which must outlive them.
od_op_def proxy_op(proxied *original);
od_kernel_def proxy_entry(proxied *original);

// For proxy.c, which has the host table: the parts that proxy_call.c provides.
void proxy_set_call_functions(od_host *host);
od_status proxy_compute(const od_kernel_def *entry, void *kernel, od_compute *core_call);

#endif  // SDK_CONFORMANCE_HOST_PROXY_H_
