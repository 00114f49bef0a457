// What to check, and how. It is set before any child starts.
#ifndef SDK_CONFORMANCE_SETTINGS_H_
#define SDK_CONFORMANCE_SETTINGS_H_

#include "sdk/cli/options.h"
#include "sdk/conformance/cases/cases_file.h"
#include "sdk/conformance/report/record.h"
#include "sdk/lock/calls_file.h"

typedef struct settings {
  const cli_options *options;
  uint64_t seed;
  int64_t time_limit_ns;
  const char *library;            // The absolute path of the plugin, or of the file's provider.
  const char *source;             // That of the file that it provides ops from; or null.
  char sha256[SHA256_TEXT_SIZE];  // Of `source`, or else of `library`.
  bool has_cases_file;
  cases_file cases;
  od_status cases_error;        // That file's, which is the plugin's failure and not the runner's.
  json_t *shapes;               // For each op, an array of what --shapes gave for it.
  const recorded_call **calls;  // The distinct ones of --calls; or null.
  int64_t call_count;
  const char *installed;  // The folder of the installation's plugins.
  const char *command;    // How to start the `opdock` that this runner belongs to.
} settings;

// The checks that are waived for the op, or with null for the whole plugin, a bit for each.
uint64_t settings_waivers(const settings *self, const char *op);

// Call it once: the paths are in static storage.
od_status settings_read(const cli_options *options, const char *command, settings *out);

#endif  // SDK_CONFORMANCE_SETTINGS_H_
