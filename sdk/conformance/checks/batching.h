// Holds an op to OD_OP_BATCHABLE.
#ifndef SDK_CONFORMANCE_CHECKS_BATCHING_H_
#define SDK_CONFORMANCE_CHECKS_BATCHING_H_

#include "sdk/conformance/checks/run.h"

// Runs some items of the case's batch alone. `whole` is what the batch gave.
void check_batching(const test_case *c, const outcome *whole);

#endif  // SDK_CONFORMANCE_CHECKS_BATCHING_H_
