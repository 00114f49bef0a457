// The kernel that calls a bound function.
#ifndef PLUGINS_FFI_CALL_H_
#define PLUGINS_FFI_CALL_H_

#include "opdock/plugin.h"

// `user_data` is the binding. The kernel is destroyed with `free`, and is safe to call
// concurrently.
od_status call_create(void *user_data, od_node *node, void **out_kernel);
od_status call_compute(void *kernel, od_compute *call);

#endif  // PLUGINS_FFI_CALL_H_
