// What the processor and the operating system let this process use.
#ifndef CORE_BASE_CPU_H_
#define CORE_BASE_CPU_H_

#include "opdock/types.h"

typedef uint64_t cpu_feature_set;

// The features that the processor has, and whose registers the operating system saves.
cpu_feature_set cpu_detect_features(void);

// Removes the features in `names` ("avx2,fma"), and those that build on them.
OD_MUST_USE od_status cpu_disable_features(cpu_feature_set *features, const char *names);

// The first feature in `names` that is not in `features`; empty if there is none.
od_string cpu_missing_feature(cpu_feature_set features, const char *names);

// The features in `names`, and those that they build on.
cpu_feature_set cpu_features_implied(const char *names);

#endif  // CORE_BASE_CPU_H_
