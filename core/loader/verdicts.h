// The outcomes of earlier trials, in the user's cache folder: one small file for each path. Each
// carries a checksum, so one that is torn, damaged or missing only means another trial.
#ifndef CORE_LOADER_VERDICTS_H_
#define CORE_LOADER_VERDICTS_H_

#include <stdbool.h>

#include "opdock/status.h"

// A trial's outcome. It fits in one write to a pipe.
typedef struct verdict {
  od_code code;
  char cause[2044];
} verdict;

// `conditions` is a hash of all that the outcome depends on.
bool verdict_recall(const char *path, uint64_t conditions, verdict *out_verdict);
void verdict_remember(const char *path, uint64_t conditions, const verdict *outcome);

#endif  // CORE_LOADER_VERDICTS_H_
