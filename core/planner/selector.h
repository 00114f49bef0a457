// What the condition of an If or a While, or the index of a Case, chooses.
#ifndef CORE_PLANNER_SELECTOR_H_
#define CORE_PLANNER_SELECTOR_H_

#include "opdock/types.h"

// A scalar, which is in host memory, is true unless it is zero or the empty string. Any other
// tensor is true unless it is empty.
OD_MUST_USE od_status selector_truth(const od_tensor *selector, bool *out_truth);

// For an If, true chooses branch 0 and false branch 1. For a Case, an index out of range chooses
// the last branch.
OD_MUST_USE od_status selector_choose(const od_tensor *selector, bool by_index,
                                      int64_t branch_count, int64_t *out_branch);

#endif  // CORE_PLANNER_SELECTOR_H_
