// Runs a step on the function that the user gave for its op.
#ifndef SDK_CONFORMANCE_CHECKS_PYTHON_REFERENCE_H_
#define SDK_CONFORMANCE_CHECKS_PYTHON_REFERENCE_H_

#include "sdk/conformance/checks/run.h"

bool python_reference_exists(const rig *setup);

// `call` is the case's step, with its floats in float64. An exception becomes the outcome's error,
// and says nothing about the case. `out` needs outcome_free.
void python_reference_run(const test_case *c, const step *call, outcome *out);

#endif  // SDK_CONFORMANCE_CHECKS_PYTHON_REFERENCE_H_
