// Finds the operations of a model that could not run because no kernel fits them.
#ifndef SDK_CLI_KERNEL_SEARCH_H_
#define SDK_CLI_KERNEL_SEARCH_H_

#include "opdock/opdock.h"

// If no kernel fits the operation on `stream` or on the CPU, sets `*out_case` to its op and dtypes,
// as in "Twice (T=float64)". The caller frees that. Otherwise, or if the op is not defined, it sets
// null. The operation belongs to `graph` or to one of its functions.
od_status find_missing_kernel(od_graph *graph, od_operation *operation, od_stream *stream,
                              char **out_case);

#endif  // SDK_CLI_KERNEL_SEARCH_H_
