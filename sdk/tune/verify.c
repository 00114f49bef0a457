#include "sdk/tune/verify.h"

#include <errno.h>
#include <jansson.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sdk/cli/installation.h"
#include "sdk/cli/text.h"
#include "sdk/tune/mishaps.h"
#include "sdk/tune/scratch_file.h"

typedef struct verification {
  lab *lab;
  const subject *const *subjects;
  int64_t count;
  finding *findings;
} verification;

static const char *text_at(const json_t *object, const char *key) {
  const char *text = json_string_value(json_object_get(object, key));
  return text ? text : "";
}

// The arguments of the runner, which end with a null.
static od_status list_arguments(lab *self, const char *path, const char *calls,
                                const char ***out_words) {
  const cli_options *options = self->options;
  const char **next = *out_words = ARENA_NEW(
      &self->memory, const char *, 16 + 2 * (options->plugins.count + options->references.count));
  if (!next) return od_out_of_memory();
  const char *const fixed[] = {"opdock", "--json", "--results-only", "--calls", calls};
  for (size_t i = 0; i < sizeof fixed / sizeof *fixed; i++) *next++ = fixed[i];
  const struct {
    const char *flag;
    const char *const *values;
    int64_t count;
  } passed[] = {{"--plugin", options->plugins.names, options->plugins.count},
                {"--reference", options->references.names, options->references.count},
                {"--python", &options->python, options->python != NULL},
                {"--disable-cpu-features", &options->disabled_cpu_features,
                 options->disabled_cpu_features != NULL}};
  for (size_t i = 0; i < sizeof passed / sizeof *passed; i++) {
    for (int64_t k = 0; k < passed[i].count; k++) {
      *next++ = passed[i].flag;
      *next++ = passed[i].values[k];
    }
  }
  if (options->time_limit_ns)
    *next++ =
        arena_format(&self->memory, "--time-limit=%.9f", (double)options->time_limit_ns / 1e9);
  *next = path;
  return OD_OK;
}

// The runner's own last line is only kept for when it gives no report.
static od_status run_runner(const char **words, FILE *report, FILE *errors, json_t **out_report) {
  char runner[PATH_MAX];
  OD_TRY(installed_path("opdock-check", runner));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(report), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(errors), STDERR_FILENO);
  pid_t child;
  const int error = posix_spawn(&child, runner, &actions, NULL, (char *const *)words, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error) return file_error(error, "start", runner);
  while (waitpid(child, NULL, 0) < 0 && errno == EINTR) continue;
  rewind(report);
  *out_report = json_loadf(report, 0, NULL);
  if (*out_report) return OD_OK;
  char text[1024];
  rewind(errors);
  text[fread(text, 1, sizeof text - 1, errors)] = '\0';
  return od_errorf(OD_FAILED_PRECONDITION, "the check gave no report:\n%s", text);
}

static od_status add_finding(verification *self, finding found) {
  arena *memory = &self->lab->memory;
  finding *kept = ARENA_NEW(memory, finding, 1);
  if (!kept) return od_out_of_memory();
  *kept = (finding){arena_format(memory, "%s", found.op),
                    {found.kernel.plugin, arena_format(memory, "%s", found.kernel.cpu_features),
                     found.kernel.priority},
                    found.result,
                    arena_format(memory, "%s", found.reason),
                    self->findings};
  self->findings = kept;
  return kept->op && kept->kernel.cpu_features && kept->reason ? OD_OK : od_out_of_memory();
}

// The worst of the op's failures, since the report does not tie them to a kernel.
static void describe_failure(const json_t *failures, finding *found) {
  found->result = AGREEMENT_WRONG;
  for (size_t i = 0; i < json_array_size(failures); i++) {
    const json_t *each = json_array_get(failures, i);
    const bool is_value = strcmp(text_at(each, "check"), "values") == 0;
    if (strcmp(text_at(each, "op"), found->op) != 0 || (*found->reason && is_value)) continue;
    found->reason = text_at(each, "message");
    if (!is_value) found->result = AGREEMENT_UNSOUND;
  }
}

static od_status read_report(verification *self, const char *plugin, const json_t *report) {
  const json_t *kernels = json_object_get(report, "kernels"),
               *failures = json_object_get(report, "failures");
  for (size_t i = 0; i < json_array_size(kernels); i++) {
    const json_t *kernel = json_array_get(kernels, i);
    const char *result = text_at(kernel, "result");
    finding found = {.op = text_at(kernel, "op"),
                     .reason = "",
                     .kernel = {plugin, text_at(kernel, "cpu_features"),
                                (int32_t)json_integer_value(json_object_get(kernel, "priority"))}};
    if (strcmp(result, "passed") == 0) found.result = AGREEMENT_AGREES;
    if (strcmp(result, "unverified") == 0) found.result = AGREEMENT_UNVERIFIED;
    if (strcmp(result, "failed") == 0) describe_failure(failures, &found);
    if (!*text_at(kernel, "label")) OD_TRY(add_finding(self, found));
  }
  // A failure before any kernel was tried, as in loading, counts against all of them.
  for (int64_t i = 0; !json_array_size(kernels) && json_array_size(failures) && i < self->count;
       i++) {
    const subject *each = self->subjects[i];
    for (const kernel_id *kernel = each->candidates;
         kernel < each->candidates + each->candidate_count; kernel++) {
      const finding found = {each->call.op, *kernel, AGREEMENT_UNSOUND,
                             text_at(json_array_get(failures, 0), "message"), NULL};
      if (strcmp(kernel->plugin, plugin) == 0) OD_TRY(add_finding(self, found));
    }
  }
  return OD_OK;
}

static od_status verify_with_files(verification *self, const char *plugin, const char *path,
                                   const scratch_file files[3]) {
  fputs("opdock calls 1\n", files[0].stream);
  for (int64_t i = 0; i < self->count; i++)
    fprintf(files[0].stream, "1 cpu static %s\n", self->subjects[i]->recorded->text);
  if (fflush(files[0].stream) != 0) return file_error(errno, "write", "a file in memory");
  const char **words;
  json_t *report = NULL;
  OD_TRY(list_arguments(self->lab, path, files[0].path, &words));
  OD_TRY(
      od_status_prefix(run_runner(words, files[1].stream, files[2].stream, &report), "%s", path));
  od_status status = read_report(self, plugin, report);
  json_decref(report);
  return status;
}

static od_status verify_plugin(verification *self, const char *plugin) {
  const char *path;
  OD_TRY(lab_plugin_path(self->lab, plugin, &path));
  if (!path) return OD_OK;
  scratch_file files[3] = {0};
  od_status status = OD_OK;
  for (int i = 0; i < 3 && !status; i++) status = scratch_file_open(&files[i]);
  if (!status) status = verify_with_files(self, plugin, path, files);
  for (int i = 0; i < 3 && files[i].stream; i++) fclose(files[i].stream);
  return status;
}

static od_status add_mishaps(verification *self) {
  int64_t count;
  for (const mishap *each = mishaps_so_far(&count); count > 0; each++, count--) {
    int64_t i = 0;
    while (i < self->count &&
           strncmp(self->subjects[i]->recorded->text, each->call, sizeof each->call - 1) != 0)
      i++;
    const finding found = {each->op,
                           {each->plugin, each->cpu_features, each->priority},
                           AGREEMENT_UNSOUND,
                           each->reason,
                           NULL};
    if (i < self->count) OD_TRY(add_finding(self, found));
  }
  return OD_OK;
}

od_status verify_candidates(lab *self, const subject *const *subjects, int64_t count,
                            bool shows_progress, const finding **out_findings) {
  verification work = {self, subjects, count, NULL};
  int64_t room = 0, plugin_count = 0;
  for (int64_t i = 0; i < count; i++) room += subjects[i]->candidate_count;
  const char **plugins = ARENA_NEW(&self->memory, const char *, room);
  if (!plugins) return od_out_of_memory();
  for (int64_t i = 0; i < count; i++) {
    for (int64_t k = 0; k < subjects[i]->candidate_count; k++) {
      const char **same = plugins,
                 *plugin = plugins[plugin_count] = subjects[i]->candidates[k].plugin;
      while (strcmp(*same, plugin) != 0) same++;
      if (same != plugins + plugin_count) continue;
      plugin_count++;
      if (shows_progress) {
        fputs("Checking ", stderr);
        print_text(stderr, TEXT_LINE, plugin);
        fputc('\n', stderr);
      }
      OD_TRY(verify_plugin(&work, plugin));
    }
  }
  OD_TRY(add_mishaps(&work));
  *out_findings = work.findings;
  return OD_OK;
}

finding finding_on(const finding *findings, const char *op, kernel_id kernel) {
  finding worst = {op, kernel, AGREEMENT_UNTRIED, "", NULL};
  for (const finding *each = findings; each; each = each->next) {
    if (each->result > worst.result && strcmp(each->op, op) == 0 &&
        is_same_kernel(each->kernel, kernel))
      worst = *each;
  }
  return worst;
}
