// Runs an op on a framework's tensors. Every bridge calls this.
#ifndef SDK_FRAMEWORKS_COMMON_CALL_H_
#define SDK_FRAMEWORKS_COMMON_CALL_H_

#include "opdock/inspect.h"
#include "sdk/common/arena.h"
#include "sdk/frameworks/common/bridges.h"
#include "sdk/frameworks/common/stream_binding.h"

typedef struct kernel_cache kernel_cache;

struct od_bridge_op {
  od_context *context;
  const od_schema *schema;
  kernel_cache *kernels;  // Used unless the calling node has a cache of its own.
  bool writes_inputs;
  int64_t threads;
  char label[];
};

// An input. Its memory only has to stay valid during the call.
typedef struct bridge_input {
  od_dtype dtype;  // OD_DTYPE_UNKNOWN if opdock lacks it, and OD_DTYPE_ABSENT if it is left out.
  bool is_on_device;
  od_shape shape;
  const int64_t *strides;  // Null if contiguous.
  const void *data;
} bridge_input;

// An output: contiguous memory on the call's device, and the framework's handle for it. The handle
// is never null.
typedef struct bridge_output {
  void *data;
  void *handle;
} bridge_output;

typedef struct bridge_call {
  od_bridge_op *op;
  arena *memory;
  const od_attr *attrs;
  int64_t attr_count;
  bridge_input *inputs;
  int64_t input_count;
  stream_binding *binding;     // Null for the CPU.
  kernel_cache *node_kernels;  // From kernel_cache_for_node, or null.
  int32_t replica;  // Tells apart the devices that run one node, so that each has its own state.
  int64_t threads;  // The framework's own count, or zero for the op's.

  // The framework's tensors are values. Each mut input is then copied to a result, unless that is
  // the same memory, and the kernel writes the result. Those results come before the outputs.
  bool returns_updates;
  bool pads_nibbles;  // The framework gives each 4-bit element a byte of its own.

  // Called once for each result, with a shape that is known in full.
  od_status (*allocate)(void *user_data, int64_t index, od_tensor_spec spec,
                        bridge_output *out_output);
  void *user_data;

  // Set by the call, even if it fails. These are the results. One that was not allocated is all
  // zeros.
  bridge_output *outputs;
  int64_t output_count;
} bridge_call;

// Makes room for the inputs.
static inline od_status bridge_reserve_inputs(bridge_call *call, int64_t count) {
  call->inputs = ARENA_NEW(call->memory, bridge_input, count);
  call->input_count = count;
  return call->inputs ? OD_OK : od_out_of_memory();
}

static inline bridge_input bridge_absent_input(void) {
  return (bridge_input){.dtype = OD_DTYPE_ABSENT, .shape = od_shape_unknown()};
}

// Its errors name the op.
OD_MUST_USE od_status bridge_run(bridge_call *call);

static inline od_status bridge_error(const od_bridge_op *op, od_status status) {
  return status ? od_status_prefix(status, "%s", op->schema->name) : OD_OK;
}

#endif  // SDK_FRAMEWORKS_COMMON_CALL_H_
