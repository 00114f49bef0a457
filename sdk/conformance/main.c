// The conformance runner, which `opdock check` starts with its own arguments. It is a program of
// its own because it replaces malloc, and forks.
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "sdk/cli/installation.h"
#include "sdk/cli/output_files.h"
#include "sdk/cli/text.h"
#include "sdk/conformance/host/python_server.h"
#include "sdk/conformance/replay.h"
#include "sdk/conformance/report/report.h"
#include "sdk/conformance/supervisor.h"

#if defined(__SANITIZE_ADDRESS__)
// The runner catches crashes and leaks itself, and asks devices for absurd amounts of memory.
OD_EXPORT const char *__asan_default_options(void);
const char *__asan_default_options(void) { return "allocator_may_return_null=1:detect_leaks=0"; }
#endif

// The worker's program runs the call that an isolating host saved.
static od_status replay_saved_call(const settings *given) {
  char worker[PATH_MAX];
  OD_TRY(installed_path("opdock-worker", worker));
  const char *const words[] = {worker,         "--replay",    given->options->replay,
                               given->library, given->source, NULL};
  execv(worker, (char *const *)words);
  return file_error(errno, "start", worker);
}

static od_status replay(const settings *given) {
  // A case's token has neither of these.
  const char *token = given->options->replay;
  if (strchr(token, '/') || strstr(token, ".call")) return replay_saved_call(given);
  static job work;
  OD_TRY(replay_parse(given->options->replay, &work));
  inventory *listed = shared_allocate(sizeof *listed);
  if (!listed) return od_out_of_memory();
  perform(given, listed, &work, true);
}

static od_status write_reports(const suite *results, output_files *files) {
  const cli_options *options = results->settings->options;
  OD_TRY((options->json ? report_json : report_text)(results, stdout));
  OD_TRY(flush_stdout());
  if (options->junit) OD_TRY(output_files_write(files, 0, report_junit, results));
  if (options->html) OD_TRY(output_files_write(files, 1, report_html, results));
  return output_files_commit(files);
}

static od_status status_of(const suite *results) {
  const cli_options *options = results->settings->options;
  const verdict result = suite_verdict(results);
  if (result == VERDICT_FAILED) {
    return od_errorf(OD_FAILED_PRECONDITION, "%s does not conform", options->operand);
  }
  const char *missing = suite_missing_device(results);
  if (missing) {
    return od_errorf(OD_UNAVAILABLE, "%s has no kernel for %s, or one that could not run here",
                     options->operand, missing);
  }
  if (result == VERDICT_PASSED || !options->strict) return OD_OK;
  return od_errorf(result == VERDICT_UNAVAILABLE ? OD_UNAVAILABLE : OD_FAILED_PRECONDITION,
                   "%s was not checked in full", options->operand);
}

static od_status check(const cli_options *options, const char *command) {
  static settings given;
  static suite results;
  OD_TRY(settings_read(options, command, &given));
  OD_TRY(python_server_start(options));
  if (options->replay) return replay(&given);
  const char *const paths[] = {options->junit, options->html};
  output_files *files;
  OD_TRY(output_files_create(paths, 2, &files));
  od_status status = suite_run(&given, &results);
  if (!status) status = write_reports(&results, files);
  output_files_free(files);
  return status ? status : status_of(&results);
}

int main(int argc, char **argv) {
  static cli_options options = {.seed = 1};
  // For `opdock plugins`.
  if (argc == 3 && strcmp(argv[1], "--has-passing-report") == 0)
    return !record_says_passed(argv[2]);
  signal(SIGPIPE, SIG_IGN);
  od_status status = options_parse(argc - 1, argv + 1, FLAGS_CHECK, &options);
  if (!status && !options.operand) status = od_errorf(OD_INVALID_ARGUMENT, "use 'opdock check'");
  return exit_code_of(status ? status : check(&options, argv[0]));
}
