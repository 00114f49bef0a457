// The command line: which flags exist, and what was given.
#ifndef SDK_CLI_OPTIONS_H_
#define SDK_CLI_OPTIONS_H_

#include <stdbool.h>

#include "opdock/status.h"

// The sets of flags that a command may take.
enum {
  FLAGS_CONTEXT = 1,
  FLAGS_DEVICE = 2,
  FLAGS_SESSION = 4,
  FLAGS_EXECUTION = 8,
  FLAGS_RUNS = 16,
  FLAGS_JSON = 32,
  FLAGS_DOT = 64,
  FLAGS_CHECK = 256,
  FLAGS_NEW = 512,
  FLAGS_LOGDIR = 4096,
  FLAGS_ATTRS = 128,
  FLAGS_OP_BENCH = 1024,
  FLAGS_TUNE = 2048
};

// The flags of the two commands that the tuner carries out.
enum {
  BENCH_FLAGS = FLAGS_CONTEXT | FLAGS_DEVICE | FLAGS_SESSION | FLAGS_EXECUTION | FLAGS_RUNS |
                FLAGS_JSON | FLAGS_ATTRS | FLAGS_OP_BENCH,
  TUNE_FLAGS = FLAGS_CONTEXT | FLAGS_DEVICE | FLAGS_SESSION | FLAGS_TUNE
};

// The values of a flag that may be repeated. Where its form is NAME=VALUE, `names` has the part
// before the first '=', and `values` the rest, or null if there is no '='.
typedef struct flag_list {
  int64_t count;
  const char **names;
  const char **values;
} flag_list;

// The strings are those of argv. What was not given is zero.
typedef struct cli_options {
  const char *operand;
  flag_list inputs;
  flag_list outputs;
  flag_list plugins;
  flag_list attrs;
  flag_list required_devices;
  flag_list references;
  flag_list shapes;
  flag_list sweeps;
  const char *lock;
  bool isolate;
  bool fail_over;
  flag_list isolated;
  int64_t call_timeout_ns;
  const char *crash_folder;
  const char *calls;
  int64_t budget_ns;
  bool results_only;
  const char *device;
  const char *prefer;
  const char *disabled_cpu_features;
  const char *trace;
  const char *signature;
  flag_list tags;
  int64_t timeout_ns;
  int64_t trial_timeout_ns;
  int64_t memory_budget_mib;
  bool no_trial;
  bool allow_world_writable;
  bool map_in_place;
  const char *logdir;
  const char *junit;
  const char *html;
  const char *op;
  const char *replay;
  const char *python;
  int64_t seed;
  int64_t time_limit_ns;
  int64_t threads;
  int64_t runs;
  bool no_fallback;
  bool no_optimize;
  bool verbose;
  bool json;
  bool dot;
  bool strict;
  bool large;
  bool fail_fast;
  bool cmake;
  bool wheel;
  bool bazel;
  bool cuda;
  bool vulkan;
  bool cxx;
  bool help;
} cli_options;

// Parses the words after the command's name, and overwrites each '=' that it splits at. Any error
// but RESOURCE_EXHAUSTED means wrong usage. `options` must start as zeros, and needs options_free
// even after an error.
od_status options_parse(int count, char **words, unsigned flag_sets, cli_options *options);

void options_free(cli_options *options);

// Wrong usage if an item has no value.
od_status options_require_values(const flag_list *list, const char *flag_name, const char *form);

od_status options_print_help(unsigned flag_sets);

#endif  // SDK_CLI_OPTIONS_H_
