// The commands. Each prints to stdout, which its caller flushes and checks.
#ifndef SDK_CLI_COMMANDS_H_
#define SDK_CLI_COMMANDS_H_

#include "sdk/cli/context_flags.h"

od_status command_run(od_context *context, const cli_options *options);
od_status command_bench(od_context *context, const cli_options *options);
od_status command_show(od_context *context, const cli_options *options);
od_status command_plugins(od_context *context, const cli_options *options);
od_status command_devices(od_context *context, const cli_options *options);
od_status command_ops(od_context *context, const cli_options *options);
od_status command_new(od_context *context, const cli_options *options);
od_status command_explain(od_context *context, const cli_options *options);

// These replace this process, and so return only an error. The first word is the command's name.
od_status hand_over_to_runner(char **words);
od_status hand_over_to_tuner(char **words);

// Whether a report of `opdock check` that lies beside the plugin's file says that it passed.
bool has_passing_report(const char *path);

// Copies the words into one allocation, with a null after the last. Returns null if memory runs
// out.
char **copy_words(int count, char **words);

#endif  // SDK_CLI_COMMANDS_H_
