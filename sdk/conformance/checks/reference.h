// What a case should give: by a function in Python, by the portable kernel of a standard op, or by
// the author's reference kernel.
#ifndef SDK_CONFORMANCE_CHECKS_REFERENCE_H_
#define SDK_CONFORMANCE_CHECKS_REFERENCE_H_

#include "sdk/conformance/checks/run.h"

typedef struct reference {
  reference_kind kind;
  const test_case *c;
  step call;  // The case's, with dtypes as wide as the reference takes. It owns its inputs.
  od_context *context;
  const char *label;
  bool has_raised;  // A reference in Python failed on the case.
  outcome result;
} reference;

// Finds the reference and runs it. `out` needs reference_free, even if its kind is REFERENCE_NONE.
void reference_run(const test_case *c, reference *out);

// The same, but an op that has no reference gets the kernel that a host would.
void reference_or_kernel_run(const test_case *c, reference *out);

// Runs it on a copy of its `call` that has other values. `out` needs outcome_free.
void reference_run_again(const reference *self, const step *call, outcome *out);

void reference_free(reference *self);

// Whether the entry under test is itself what others are compared with: an author's reference
// kernel, or a portable kernel of the installation.
bool entry_is_reference(const rig *setup);

#endif  // SDK_CONFORMANCE_CHECKS_REFERENCE_H_
