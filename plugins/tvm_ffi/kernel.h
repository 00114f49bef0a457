// A section's function, bound to one use of its op.
#ifndef PLUGINS_TVM_FFI_KERNEL_H_
#define PLUGINS_TVM_FFI_KERNEL_H_

#include "opdock/cuda.h"
#include "opdock/plugin.h"
#include "plugins/tvm_ffi/section.h"

typedef enum {
  FROM_CONSTANT,
  FROM_INPUT,
  FROM_SCALAR_INPUT,
  FROM_OUTPUT,
  FROM_STREAM
} argument_source;

typedef struct argument {
  argument_source source;
  int64_t index;
  int rank;  // That the tensor is given as; or negative for its own.
  TVMFFIAny constant;
  char *text;  // Of a string attribute.
} argument;

typedef struct kernel {
  const section *section;
  const od_cuda *cuda;  // Null on the CPU.
  argument arguments[MAX_ARGUMENTS];
  int count;
} kernel;

// `user_data` is the section.
od_status kernel_create(void *user_data, od_node *node, void **out_kernel);
void kernel_destroy(void *untyped);
od_status kernel_compute(void *untyped, od_compute *call);

// It has no bits if DLPack lacks the dtype.
DLDataType dlpack_dtype(od_dtype dtype);

#endif  // PLUGINS_TVM_FFI_KERNEL_H_
