// A model with the feeds and fetches that the command line names, planned as a session.
#ifndef SDK_CLI_WORKLOAD_H_
#define SDK_CLI_WORKLOAD_H_

#include "opdock/model.h"
#include "sdk/cli/context_flags.h"
#include "sdk/cli/model_io.h"

// It must start as zeros, and needs workload_close even after a failure.
typedef struct workload {
  od_model *model;
  od_graph *graph;  // The model's.
  od_stream *stream;
  tensor_list feeds;
  tensor_list fetches;
  od_tensor **inputs;   // One for each feed; null if it was given no file.
  od_tensor **results;  // One for each fetch, from the last run.
  od_session *session;
  int64_t timeout_ns;  // Of each run.
} workload;

// Reads the model; with `graph_only`, not its variables.
od_status workload_load(od_context *context, const cli_options *options, bool graph_only,
                        workload *work);

// Reads the inputs and makes the session. With `guess_io`, the model's inputs and likely outputs
// stand in where the command line names none.
od_status workload_plan(od_context *context, const cli_options *options, bool guess_io,
                        workload *work);

// `run_options` may be null.
od_status workload_run(workload *work, const od_run_options *run_options);

// Says which operations will compute on the CPU in place of the device, if any will.
od_status workload_print_fallbacks(const workload *work, FILE *out);

void workload_close(workload *work);

#endif  // SDK_CLI_WORKLOAD_H_
