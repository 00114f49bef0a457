// Holds a kernel entry's `fuse` to the results that the operations give one by one.
#ifndef SDK_CONFORMANCE_CHECKS_FUSION_H_
#define SDK_CONFORMANCE_CHECKS_FUSION_H_

#include "sdk/conformance/cases/case.h"

// `result` is the case's first output, or null. Does nothing if the entry or the case is
// unsuitable.
void check_fusion(const test_case *c, const od_tensor *result);

#endif  // SDK_CONFORMANCE_CHECKS_FUSION_H_
