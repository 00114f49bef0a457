// The parallel loops and the workspace of a library that TVM compiled, served by the host.
#ifndef PLUGINS_TVM_FFI_BACKEND_H_
#define PLUGINS_TVM_FFI_BACKEND_H_

#include "plugins/tvm_ffi/kernel.h"

enum { MAX_WORKSPACES = 32 };

typedef struct workspace {
  void *memory;
  uint64_t bytes;
  int device_type;
  bool is_in_use;
} workspace;

// The services of one call.
typedef struct backend {
  const kernel *kernel;
  od_compute *call;
  workspace blocks[MAX_WORKSPACES];
  int block_count;
  _Atomic(od_status) error;
} backend;

// Fills the function pointers that the library leaves to its host.
void backend_install(void *library);

// Between these two, those functions serve this call on this thread. The second is given what the
// library's function returned.
void backend_begin(backend *self, const kernel *source, od_compute *call);
od_status backend_end(backend *self, int outcome);

#endif  // PLUGINS_TVM_FFI_BACKEND_H_
