// A kernel that lives in the worker, and is made again in each new one.
#ifndef SDK_ISOLATE_HOST_KERNEL_H_
#define SDK_ISOLATE_HOST_KERNEL_H_

#include "sdk/isolate/host/stand_in.h"

typedef struct remote_input {
  od_tensor *constant;       // Or null.
  const char *mutable_name;  // Null unless the kernel may write it.
} remote_input;

typedef struct remote_kernel {
  arena memory;
  remote_def *def;
  const char *op;
  od_string node;  // The start of its CREATE request.
  remote_input *inputs;
  od_dtype *output_dtypes;
  int64_t input_count;

  // For a stateful op: where to keep the serial number of the worker that has its state. Otherwise
  // null.
  _Atomic int64_t *state_serial;
  _Atomic int64_t own_state_serial;

  // The pool's lock guards these two.
  int64_t serial;
  int64_t handle;
} remote_kernel;

void put_create_request(wire *out, const remote_kernel *self);

// Gives its handle in the lane's worker, and makes it there if need be.
OD_MUST_USE od_status remote_handle(remote_kernel *self, lane *lent, int64_t *out_handle);

#endif  // SDK_ISOLATE_HOST_KERNEL_H_
