// Calls one kernel from several threads at once.
#ifndef SDK_CONFORMANCE_CHECKS_CONCURRENCY_H_
#define SDK_CONFORMANCE_CHECKS_CONCURRENCY_H_

#include "sdk/conformance/cases/maker.h"

// For a valid case of a CPU kernel that is declared concurrent.
void check_concurrency(const case_maker *maker, const test_case *c);

#endif  // SDK_CONFORMANCE_CHECKS_CONCURRENCY_H_
