// Runs jobs in child processes, each with a time limit.
#ifndef SDK_CONFORMANCE_SUPERVISOR_H_
#define SDK_CONFORMANCE_SUPERVISOR_H_

#include "sdk/conformance/checks/jobs.h"

// Zeroed memory that children share with the supervisor. Null if there is none.
void *shared_allocate(size_t bytes);

// Does the job in this process, and ends the process.
_Noreturn void perform(const settings *given, inventory *listed, job *work, bool is_replay);

typedef struct supervisor {
  const settings *settings;
  inventory *inventory;  // Shared.
  // Called as each job ends, with a verdict. Returning true has it run again.
  bool (*on_end)(void *user_data, job *ended, const char *output);
  void *user_data;
  const bool *is_stopped;  // Optional. Once it is true, no more jobs start.
} supervisor;

// Runs shared jobs, as many at once as there are processors.
od_status supervise(const supervisor *self, job *jobs, int count);

#endif  // SDK_CONFORMANCE_SUPERVISOR_H_
