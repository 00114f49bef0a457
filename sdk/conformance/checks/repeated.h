// Tensors past 2^31 elements, where a 32-bit index fails. They are a small case over and over, so
// the right result is known, and on the host they need little memory.
#ifndef SDK_CONFORMANCE_CHECKS_REPEATED_H_
#define SDK_CONFORMANCE_CHECKS_REPEATED_H_

#include "sdk/conformance/checks/run.h"

// The size of the axis that is repeated. It is a prime, so an index that wraps finds other values.
enum { REPEATED_SIZE = 251 };

// `small` is what the case gave. False if the case does not give the same again when it is
// repeated, as a sum along that axis does not, or if the kernel is too slow or lacks the memory.
bool check_repeated(const test_case *c, const outcome *small);

#endif  // SDK_CONFORMANCE_CHECKS_REPEATED_H_
