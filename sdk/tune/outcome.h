// What a tuning has found, as a lock and as a summary.
#ifndef SDK_TUNE_OUTCOME_H_
#define SDK_TUNE_OUTCOME_H_

#include "sdk/lock/lock_file.h"
#include "sdk/tune/decision.h"

typedef struct outcome {
  decision *decisions;  // Sorted by key and inputs.
  int64_t decision_count;
  const finding *findings;
  int64_t untimed_count;  // For lack of time.
  timing whole[2];        // Before and after.
  bool was_undone;        // The changes made the whole slower.
} outcome;

// The lock lives as long as the lab.
OD_MUST_USE od_status outcome_to_lock(lab *self, const outcome *found, lock_file *out_lock);

OD_MUST_USE od_status outcome_print(const lab *self, const outcome *found, FILE *out);

#endif  // SDK_TUNE_OUTCOME_H_
