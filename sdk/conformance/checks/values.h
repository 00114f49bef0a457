// Holds a kernel's results to the reference, and to what the case expects.
#ifndef SDK_CONFORMANCE_CHECKS_VALUES_H_
#define SDK_CONFORMANCE_CHECKS_VALUES_H_

#include "sdk/conformance/checks/compare.h"

// It stays where it is from referee_begin to referee_free.
typedef struct referee {
  reference reference;
  sensitivity measured;
} referee;

void referee_begin(const test_case *c, referee *out);
void referee_free(referee *self);

static inline bool referee_has_values(const referee *self) {
  return self->reference.kind && !self->reference.result.error;
}

// Needs referee_has_values, and an outcome without an error.
comparison referee_compare(referee *self, const outcome *got);

// What came of a case.
typedef struct case_result {
  bool is_computed;
  bool is_compared;  // With something other than the kernel itself.
  bool is_telling;   // And zeros would not have passed.
} case_result;

// Fails the job if `got` is wrong, or is an error that it should not be. Notes the reference and
// the error in `tally`.
case_result check_values(referee *self, const outcome *got, dtype_result *tally);

// Fails the job if the kernel accepts what the reference refuses.
void require_refused_alike(const outcome *got, const outcome *reference_result);

#endif  // SDK_CONFORMANCE_CHECKS_VALUES_H_
