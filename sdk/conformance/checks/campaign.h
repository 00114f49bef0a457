// Makes and checks the cases of one kernel, for one combination of dtypes at a time.
#ifndef SDK_CONFORMANCE_CHECKS_CAMPAIGN_H_
#define SDK_CONFORMANCE_CHECKS_CAMPAIGN_H_

#include "sdk/conformance/checks/one_case.h"

typedef struct campaign {
  case_maker maker;
  combination types;
  dtype_result *tally;
  uint64_t random;
  uint64_t empty_count;
  // A bit for each attribute or input that a compared case had away from its default, left out or
  // given.
  uint64_t varied_attrs, absent_inputs, present_inputs;
  char last_refusal[512];
} campaign;

// Makes the case without checking it. Gives the elements of its largest tensor, or -1 if it is
// discarded, or the shape function refuses it. The job's choices are then the case's.
int64_t campaign_sketch(campaign *self, draw *source, case_wish wish);

// Checks the case that the job's choices make.
case_result campaign_try_script(campaign *self);

// Checks one new case, if one can be made in a fair number of tries.
case_result campaign_try_random(campaign *self, flavour kind, case_wish wish);

// Whether cases from this source are guesses, most of which the shape function refuses.
bool campaign_searches(const campaign *self, case_wish wish);

#endif  // SDK_CONFORMANCE_CHECKS_CAMPAIGN_H_
