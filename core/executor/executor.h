// Runs a plan. An executor serves one run at a time, and keeps that run's memory for the next.
#ifndef CORE_EXECUTOR_EXECUTOR_H_
#define CORE_EXECUTOR_EXECUTOR_H_

#include "core/planner/plan.h"

typedef struct executor executor;

// Null when out of memory.
executor *executor_create(const plan *planned);

// Accepts null.
void executor_destroy(executor *self);

// Gives back memory that the runs since the last such call did not need, and says whether there
// was any.
bool executor_decay(executor *self);

// As od_session_run, with `options` not null.
OD_MUST_USE od_status executor_run(executor *self, const od_run_options *options,
                                   const od_tensor *const *feeds, od_tensor **fetches);

#endif  // CORE_EXECUTOR_EXECUTOR_H_
