// What a case should give: by the portable kernel of a standard op, or else by the author's.
#ifndef SDK_CONFORMANCE_CHECKS_REFERENCE_H_
#define SDK_CONFORMANCE_CHECKS_REFERENCE_H_

#include "sdk/conformance/checks/run.h"

// Whether the case is one call of a stateless op, so that it can be repeated at will.
bool case_is_pure(const test_case *c);

// A stateful op may give something else each time, unless its generator knows better.
bool case_is_deterministic(const test_case *c);

// `out` needs outcome_free, and means nothing if the result is REFERENCE_NONE.
reference_kind run_reference(const test_case *c, outcome *out);

#endif  // SDK_CONFORMANCE_CHECKS_REFERENCE_H_
