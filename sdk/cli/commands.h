// The commands. Each prints to stdout, which its caller flushes and checks.
#ifndef SDK_CLI_COMMANDS_H_
#define SDK_CLI_COMMANDS_H_

#include "opdock/opdock.h"
#include "sdk/cli/options.h"

od_status command_run(od_context *context, const cli_options *options);
od_status command_bench(od_context *context, const cli_options *options);
od_status command_show(od_context *context, const cli_options *options);
od_status command_plugins(od_context *context, const cli_options *options);
od_status command_devices(od_context *context, const cli_options *options);
od_status command_ops(od_context *context, const cli_options *options);
od_status command_new(od_context *context, const cli_options *options);
od_status command_explain(od_context *context, const cli_options *options);

// Replaces this process, and so returns only an error. It overwrites the first word.
od_status command_check(char **words);

// Whether a report of `opdock check` that lies beside the plugin's file says that it passed.
bool has_passing_report(const char *path);

// Copies the words into one allocation, with a null after the last. Returns null if memory runs
// out.
char **copy_words(int count, char **words);

static inline const char *chosen_device(const cli_options *options) {
  return options->device ? options->device : OD_DEVICE_CPU;
}

#endif  // SDK_CLI_COMMANDS_H_
