// Finds the operations of a model that could not run because no kernel fits them.
#ifndef SDK_CLI_KERNEL_SEARCH_H_
#define SDK_CLI_KERNEL_SEARCH_H_

#include "opdock/opdock.h"

// If no kernel fits the operation on `stream` or on the CPU, `*out_case` is its op with its dtypes,
// as in "Twice (T=float64)", and the caller frees it. Otherwise it is null, as it is for an op that
// has no definition. The operation is of `graph` or of one of its functions.
od_status find_unserved_case(od_graph *graph, od_operation *operation, od_stream *stream,
                             char **out_case);

#endif  // SDK_CLI_KERNEL_SEARCH_H_
