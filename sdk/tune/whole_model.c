#include "sdk/tune/whole_model.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sdk/cli/text.h"
#include "sdk/cli/workload.h"
#include "sdk/lock/call_text.h"
#include "sdk/tune/scratch_file.h"

enum { MODEL_BUDGET_NS = 1000000000 };

static void write_call(void *out, const od_observed_call *const *calls, int64_t count) {
  char *text = observed_text(calls, count);
  if (text) fprintf(out, "1 %s\n", text);
  free(text);
}

static od_status run_once(od_context *context, const cli_options *options, workload *work) {
  OD_TRY(workload_load(context, options, false, work));
  OD_TRY(workload_plan(context, options, false, work));
  return workload_run(work, NULL);
}

// The device's own plugin comes first, because the others have not been checked yet.
static od_status record_here(const cli_options *given, FILE *out) {
  const char *const own_plugins[] = {"cpu", "cuda", "vulkan"}, *device = chosen_device(given);
  cli_options options = *given;
  for (size_t i = 0; !given->prefer && i < sizeof own_plugins / sizeof *own_plugins; i++) {
    if (device_is_of_kind(device, own_plugins[i])) options.prefer = own_plugins[i];
  }
  const od_dispatch_hooks hooks = {
      .struct_size = sizeof hooks, .user_data = out, .observe = write_call};
  od_context *context;
  OD_TRY(open_context(&options, &hooks, &context));
  fputs("opdock calls 1\n", out);
  workload work = {0};
  od_status status = run_once(context, &options, &work);
  if (!status && fflush(out) != 0) status = file_error(errno, "write", "a file in memory");
  return status;
}

static od_status await_recording(pid_t child) {
  int wait_status = 0;
  while (waitpid(child, &wait_status, 0) < 0 && errno == EINTR) continue;
  if (WIFSIGNALED(wait_status)) {
    return od_errorf(OD_ABORTED, "the model's first run ended with the signal '%s'",
                     strsignal(WTERMSIG(wait_status)));
  }
  return wait_status ? od_errorf(OD_ABORTED, "the model did not run, so no lock was written")
                     : OD_OK;
}

od_status record_model(const cli_options *options, arena *memory, call_record *out_record) {
  scratch_file file;
  OD_TRY(scratch_file_open(&file));
  const pid_t child = fork();
  if (!child) _exit(exit_code_of(record_here(options, file.stream)));
  od_status status = child < 0 ? file_error(errno, "start", "the model") : await_recording(child);
  if (!status) status = record_read(memory, file.path, out_record);
  fclose(file.stream);
  return status;
}

static od_status run(void *work, int64_t calls, int64_t *out_ns) {
  const int64_t start = now_ns();
  for (; calls > 0; calls--) OD_TRY(workload_run(work, NULL));
  *out_ns = now_ns() - start;
  return OD_OK;
}

// With no change to measure, the one time stands for both.
static od_status time_both(lab *self, const keyed_rule *rules, int64_t count, workload works[2],
                           timing out_times[2]) {
  int sides = 1;
  for (int64_t i = 0; i < count; i++) {
    if (rules[i].rule.kind != OD_RULE_KEEP) sides = 2;
  }
  entrant entrants[2];
  for (int side = 0; side < sides; side++) {
    OD_TRY(lab_set_rules(self, rules, side ? count : 0));
    OD_TRY(run_once(self->context, self->options, &works[side]));
    entrants[side] = (entrant){.run = run, .user_data = &works[side]};
  }
  OD_TRY(contest_run(entrants, sides, (contest_rules){.budget_ns = MODEL_BUDGET_NS}));
  out_times[0] = entrants[0].result;
  out_times[1] = entrants[sides - 1].result;
  return OD_OK;
}

od_status time_model(lab *self, const keyed_rule *rules, int64_t count, timing out_times[2]) {
  workload works[2] = {0};
  od_status status = time_both(self, rules, count, works, out_times);
  workload_close(&works[0]);
  workload_close(&works[1]);
  return status;
}
