#include "sdk/conformance/suite.h"

#include <unistd.h>

#include "opdock/sdk/cases.h"
#include "sdk/cli/text.h"
#include "sdk/conformance/supervisor.h"

enum { MAX_JOBS = JOB_KIND_COUNT + 4 * MAX_LISTED };

static const int64_t shrink_budget_ns = 5000000000, total_shrink_budget_ns = 30000000000;

// A null `activity` clears the line.
static void show_progress(const suite *self, const char *activity) {
  if (!isatty(STDERR_FILENO)) return;
  int failures = 0;
  for (const finding *each = self->findings; each; each = each->next) failures++;
  fputs("\r\033[K", stderr);
  if (activity) {
    fprintf(stderr, "%s: %d of %d done, %d failed", activity, self->ended_count, self->job_count,
            failures);
  }
  fflush(stderr);
}

static void record_finding(suite *self, const job *failed, const char *output) {
  const uint64_t dtype_bit = failed->has_case ? (uint64_t)1 << failed->dtype : 0;
  finding **place = &self->findings;
  for (; *place && (*place)->origin <= failed; place = &(*place)->next) {
    if ((*place)->origin == failed && (*place)->state.check == failed->check) {
      (*place)->dtypes |= dtype_bit;
      return;
    }
  }
  finding *added = calloc(1, sizeof *added + strlen(output) + 1);
  if (!added) return;  // The job's verdict still says that it failed.
  added->next = *place;
  added->origin = failed;
  added->dtypes = dtype_bit;
  memcpy(&added->state, failed, sizeof *failed);
  memcpy(added->output, output, strlen(output) + 1);
  *place = added;
}

// After a failure, a kernel's other dtypes are still tried, unless each might take the time limit.
static bool on_end(void *untyped, job *ended, const char *output) {
  suite *self = untyped;
  if (ended->verdict == VERDICT_FAILED) {
    record_finding(self, ended, output);
    if (ended->has_case) ended->dtypes[ended->dtype].verdict = VERDICT_FAILED;
    if (ended->has_case && ended->next_dtype_start && ended->check != CHECK_TIME_LIMIT) {
      ended->combination = ended->next_dtype_start;
      ended->has_case = false;
      return true;
    }
  }
  for (const finding *each = self->findings; each; each = each->next) {
    if (each->origin == ended) ended->verdict = VERDICT_FAILED;
  }
  self->ended_count++;
  show_progress(self, "Checking");
  return false;
}

static void add_job(suite *self, job_kind kind, int32_t index) {
  self->jobs[self->job_count].kind = kind;
  self->jobs[self->job_count++].index = index;
}

static od_status run_new_jobs(suite *self) {
  const supervisor watcher = {self->settings, self->inventory, on_end, self};
  return supervise(&watcher, self->jobs + self->ended_count, self->job_count - self->ended_count);
}

static bool is_wanted(const suite *self, const char *op) {
  const char *only = self->settings->options->op;
  return !only || strcmp(only, op) == 0;
}

static od_status check_whole_plugin(suite *self) {
  for (job_kind kind = JOB_EXPORTS; kind < JOB_EXAMPLES; kind++) add_job(self, kind, 0);
  for (int32_t i = 0; i < self->inventory->device_count; i++) add_job(self, JOB_DEVICE, i);
  OD_TRY(run_new_jobs(self));
  for (const finding *each = self->findings; each; each = each->next) {
    if (each->state.kind != JOB_DEVICE || each->state.check < CHECK_DEVICE_MEMORY) continue;
    self->inventory->devices[each->state.index].is_broken = true;
  }
  return OD_OK;
}

static od_status plan_ops(suite *self) {
  const inventory *listed = self->inventory;
  const int earlier_count = self->job_count;
  for (int32_t i = 0; i < listed->op_count; i++) {
    if (!listed->ops[i].has_kernel && is_wanted(self, listed->ops[i].name))
      add_job(self, JOB_OP, i);
  }
  for (int32_t i = 0; i < listed->entry_count; i++) {
    const listed_entry *entry = &listed->entries[i];
    if (!is_wanted(self, entry->op) || strcmp(entry->label, OD_LABEL_CASES) == 0) continue;
    add_job(self, JOB_KERNEL, i);
    if (strcmp(entry->device, OD_DEVICE_ANY) == 0) add_job(self, JOB_SIMULATED, i);
  }
  const char *only = self->settings->options->op;
  if (!only || self->job_count > earlier_count) return OD_OK;
  return od_errorf(OD_NOT_FOUND, "the plugin has no op or kernel '%s'", only);
}

static od_status shrink_findings(suite *self) {
  const int64_t deadline = now_ns() + total_shrink_budget_ns;
  for (finding *each = self->findings; each && now_ns() < deadline; each = each->next) {
    show_progress(self, "Shrinking");
    OD_TRY(shrink(self, each, shrink_budget_ns));
  }
  return OD_OK;
}

// Each of the first jobs is needed by all that follow.
static od_status run_stages(suite *self) {
  static const job_kind first_jobs[] = {JOB_LOAD, JOB_SURVEY, JOB_EXAMPLES};
  for (int i = 0; i < (self->settings->examples ? 3 : 2); i++) {
    add_job(self, first_jobs[i], 0);
    OD_TRY(run_new_jobs(self));
    if (self->jobs[i].verdict == VERDICT_FAILED || self->jobs[0].verdict != VERDICT_PASSED)
      return OD_OK;
  }
  if (!self->settings->options->op) OD_TRY(check_whole_plugin(self));
  OD_TRY(plan_ops(self));
  OD_TRY(run_new_jobs(self));
  return shrink_findings(self);
}

od_status suite_run(const settings *given, suite *out) {
  const int64_t start = now_ns();
  *out = (suite){.settings = given,
                 .inventory = shared_allocate(sizeof(inventory)),
                 .jobs = shared_allocate(MAX_JOBS * sizeof(job))};
  if (!out->inventory || !out->jobs) return od_out_of_memory();
  od_status status = run_stages(out);
  show_progress(out, NULL);
  out->nanoseconds = now_ns() - start;
  return status;
}

verdict suite_verdict(const suite *self) {
  int kernel_counts[VERDICT_COUNT] = {0};
  for (const job *each = self->jobs; each < self->jobs + self->job_count; each++) {
    if (each->verdict == VERDICT_FAILED) return VERDICT_FAILED;
    if (each->kind >= JOB_DEVICE || each->verdict == VERDICT_UNTESTED)
      kernel_counts[each->verdict]++;
  }
  if (kernel_counts[VERDICT_UNTESTED]) return VERDICT_UNTESTED;
  const bool has_run_nothing = kernel_counts[VERDICT_UNAVAILABLE] && !kernel_counts[VERDICT_PASSED];
  return has_run_nothing ? VERDICT_UNAVAILABLE : self->jobs[0].verdict;
}
