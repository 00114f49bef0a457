// Errors that each element may have, but that many together must not. Rounding to a 16-bit dtype
// allows an element nearly 1%, and honest roundings average out.
#ifndef SDK_CONFORMANCE_CHECKS_BIAS_H_
#define SDK_CONFORMANCE_CHECKS_BIAS_H_

#include "sdk/conformance/checks/tolerance.h"

// Says whether the errors lean one way, in the tensor or in a row or a column of it, or are larger
// on average than a few roundings are. If so, `text` goes on from the tensor's name.
bool find_bias(const test_case *c, const allowance *allowed, const od_tensor *got,
               const od_tensor *want, char *text, size_t capacity);

#endif  // SDK_CONFORMANCE_CHECKS_BIAS_H_
