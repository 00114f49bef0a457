// Ops that are prepared once and run many times.
#ifndef CORE_DISPATCH_PREPARED_H_
#define CORE_DISPATCH_PREPARED_H_

#include "core/dispatch/kernel.h"
#include "core/dispatch/reload_watch.h"

// What a host tensor must be for the direct path.
typedef struct expectation {
  uint64_t layout_key;
  uint64_t bytes;
  const od_tensor *constant;
  bool may_be_overwritten;
} expectation;

// The part that a reload replaces.
typedef struct prepared_kernel {
  const kernel *kernel;
  // The inputs and then the outputs, if every shape is settled and the kernel needs nothing but a
  // call; otherwise null.
  const expectation *direct;
  reload_watch watch;
  arena memory;  // Holds all of this.
  grace_link retirement;
} prepared_kernel;

struct od_prepared {
  _Atomic(prepared_kernel *) current;
  od_context *context;
  od_op_call call;
  od_tensor_spec *inputs;
  int64_t input_count;
  const od_tensor **constants;  // For each input: the tensor that was declared constant, or null.
  od_tensor_spec *outputs;
  int64_t output_count;
  pthread_mutex_t remaking;
  arena memory;  // Holds all of this.
};

// Gives the kernel, made again if a reload has made it stale. The caller has entered the context.
OD_MUST_USE od_status prepared_refresh(od_prepared *self, const kernel **out_kernel);

#endif  // CORE_DISPATCH_PREPARED_H_
