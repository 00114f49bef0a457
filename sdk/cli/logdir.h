// `opdock run --logdir`: an event file for TensorBoard.
#ifndef SDK_CLI_LOGDIR_H_
#define SDK_CLI_LOGDIR_H_

#include "sdk/cli/workload.h"

// Writes a new file in `folder`, with the graph, and with the last run's results from
// `first_summary` on, as step 0. A failure leaves no file.
od_status record_summaries(const workload *work, int64_t first_summary, const char *folder);

#endif  // SDK_CLI_LOGDIR_H_
