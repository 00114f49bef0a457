// Ops that are prepared once and run many times.
#ifndef CORE_DISPATCH_PREPARED_H_
#define CORE_DISPATCH_PREPARED_H_

#include "core/dispatch/call.h"
#include "core/dispatch/reloadable.h"
#include "opdock/store.h"

// The part that a reload replaces.
typedef struct prepared_kernel {
  reloadable_version version;
  const kernel *kernel;
  arena memory;  // Holds all of this.
} prepared_kernel;

struct od_prepared {
  reloadable kernels;  // Of prepared_kernel.
  dispatcher *dispatcher;
  call_options options;
  od_store *store;
  od_op_call call;
  od_tensor_spec *inputs;
  int64_t input_count;
  int64_t node_input_count;  // It counts the optional inputs that were left off too.
  od_tensor_spec *outputs;
  int64_t output_count;
  arena memory;  // Holds all of this.
};

// As od_prepare. The store lives as long as the dispatcher.
OD_MUST_USE od_status prepared_create(dispatcher *source, od_store *store, const od_op_call *call,
                                      const od_tensor_spec *inputs, int64_t input_count,
                                      od_prepared **out_prepared);

// The kernel, which lasts until the end of the caller's dispatch section.
OD_MUST_USE static inline od_status prepared_get_kernel(od_prepared *self,
                                                        const kernel **out_kernel) {
  reloadable_version *version;
  od_status status = reloadable_get(&self->kernels, &version);
  *out_kernel = ((const prepared_kernel *)version)->kernel;
  return status;
}

#endif  // CORE_DISPATCH_PREPARED_H_
