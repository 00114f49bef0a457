// All the checks of one case.
#ifndef SDK_CONFORMANCE_CHECKS_ONE_CASE_H_
#define SDK_CONFORMANCE_CHECKS_ONE_CASE_H_

#include "sdk/conformance/cases/maker.h"
#include "sdk/conformance/checks/values.h"

// Returns only if the case passes, or tells nothing. Adds what was done to `tally`.
case_result check_case(const case_maker *maker, const test_case *c, dtype_result *tally);

#endif  // SDK_CONFORMANCE_CHECKS_ONE_CASE_H_
