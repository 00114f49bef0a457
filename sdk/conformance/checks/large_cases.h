// Cases of the sizes that real models have, as far as the kernel's speed allows.
#ifndef SDK_CONFORMANCE_CHECKS_LARGE_CASES_H_
#define SDK_CONFORMANCE_CHECKS_LARGE_CASES_H_

#include "sdk/conformance/checks/campaign.h"

// It spends about `budget_ns`. Without `is_full`, it tries only one or two kinds of size.
void try_large_cases(campaign *owner, case_source source, bool is_full, int64_t budget_ns);

// For --large.
void try_repeated_case(campaign *self, case_source source);

// Large cases of the op whose gradient is being checked.
void try_large_gradients(campaign *owner, int64_t budget_ns);

#endif  // SDK_CONFORMANCE_CHECKS_LARGE_CASES_H_
