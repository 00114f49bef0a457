#include "core/dispatch/fast_path.h"

od_status fast_path_fail(const kernel_call *call, uint64_t allocated, od_status status) {
  od_tensor **outputs = (od_tensor **)call->visible.outputs;
  for (int64_t i = 0; i < call->visible.output_count; i++) {
    if (!(allocated >> i & 1)) continue;
    if (call->options->recycler) {
      recycler_release(call->options->recycler, outputs[i]);
    } else {
      od_tensor_release(outputs[i]);
    }
    outputs[i] = NULL;
  }
  return kernel_error(call->kernel, adopt_status(status));
}
