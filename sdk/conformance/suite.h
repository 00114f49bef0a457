// The whole check of one plugin: which jobs there are, and what came of them.
#ifndef SDK_CONFORMANCE_SUITE_H_
#define SDK_CONFORMANCE_SUITE_H_

#include "sdk/conformance/checks/jobs.h"

typedef struct finding {
  struct finding *next;
  const job *origin;
  job state;        // As the failing child left it.
  uint64_t dtypes;  // A bit for each with which that check failed in that job.
  bool is_shrunk;
  char output[];  // What the child printed.
} finding;

typedef struct suite {
  const settings *settings;
  inventory *inventory;
  job *jobs;
  int job_count;
  int ended_count;
  bool is_stopped;    // By --fail-fast.
  finding *findings;  // In the order of their jobs.
  int64_t nanoseconds;
} suite;

// An error is the runner's own; what the plugin does wrong is in `findings`.
od_status suite_run(const settings *given, suite *out);

// Passed only if nothing failed, and nothing is untested or unverified.
verdict suite_verdict(const suite *self);

// A device from --require that has no kernel, or one that could not run; or null.
const char *suite_missing_device(const suite *self);

// Replaces the finding's case by a simpler one that fails the same check, if it can in this time.
od_status shrink(const suite *owner, finding *found, int64_t budget_ns);

#endif  // SDK_CONFORMANCE_SUITE_H_
