// The one context of the process. TensorFlow's ops are global, and its graphs belong to no context.
#ifndef SDK_LIBTENSORFLOW_RUNTIME_H_
#define SDK_LIBTENSORFLOW_RUNTIME_H_

#include "opdock/inspect.h"
#include "sdk/libtensorflow/status.h"

// Made on first use, and never released.
OD_MUST_USE od_status runtime_context(od_context **out_context);

// As od_context_find_op, but without a lock for an op that was found lately.
OD_MUST_USE od_status runtime_find_op(const char *name, const od_schema **out_schema);

// The same, but an op that nothing defines is not an error and gives null.
OD_MUST_USE od_status runtime_find_op_or_null(const char *name, const od_schema **out_schema);

// What is read of a ConfigProto.
typedef struct run_config {
  int64_t thread_count;
  int64_t timeout_ms;
  bool allows_soft_placement;
} run_config;

OD_MUST_USE od_status config_read(od_string message, run_config *out_config);

// As runtime_context. The thread count applies only if this call makes the context.
OD_MUST_USE od_status runtime_start(const run_config *config, od_context **out_context);

#endif  // SDK_LIBTENSORFLOW_RUNTIME_H_
