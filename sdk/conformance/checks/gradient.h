// Holds a declared gradient to finite differences of its forward op.
#ifndef SDK_CONFORMANCE_CHECKS_GRADIENT_H_
#define SDK_CONFORMANCE_CHECKS_GRADIENT_H_

#include "sdk/conformance/checks/values.h"

// The op whose gradient the job is to check: that which declares the job's op as its gradient, or
// the job's op itself if the plugin has no kernel for its gradient. Null if there is none. It fails
// the job if the two ops' arguments do not match.
const char *forward_op_of(rig *setup);

// `forward` is a case of that op, and `setup` is the job's own rig.
case_result check_gradient(rig *setup, const test_case *forward);

#endif  // SDK_CONFORMANCE_CHECKS_GRADIENT_H_
