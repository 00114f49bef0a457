// `opdock run --logdir`: an event file for TensorBoard.
#ifndef SDK_CLI_LOGDIR_H_
#define SDK_CLI_LOGDIR_H_

#include "sdk/cli/interrupts.h"
#include "sdk/cli/workload.h"

// It starts as zeros.
typedef struct event_log {
  char *path;  // Null until the file is made.
  unfinished_file unfinished;
} event_log;

// Writes a new file in `folder`, with the graph, and with the last run's results from
// `first_summary` on, as step 0. The caller gives `log` to finish_summaries, even after a failure.
od_status record_summaries(const workload *work, int64_t first_summary, const char *folder,
                           event_log *log);

// Removes the file, if one was made, unless the run succeeded.
void finish_summaries(event_log *log, bool succeeded);

#endif  // SDK_CLI_LOGDIR_H_
