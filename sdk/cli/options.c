#include "sdk/cli/options.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>

#include "sdk/cli/table.h"

typedef enum { SWITCH, TEXT, COUNT, NUMBER, SECONDS, TEXTS, BINDINGS } flag_kind;

typedef struct flag {
  const char *name;
  const char *form;  // Of its value.
  flag_kind kind;
  unsigned set;
  size_t offset;
  const char *help;
} flag;

#define FIELD(name) offsetof(cli_options, name)

static const flag flags[] = {
    {"--input", "NAME=FILE.npy", BINDINGS, FLAGS_SESSION, FIELD(inputs),
     "feed a tensor, or with bytes:FILE a string; x means x:0 (repeatable)"},
    {"--input", "NAME=DTYPE[SIZES]", BINDINGS, FLAGS_ATTRS, FIELD(inputs),
     "describe an input of the op (repeatable)"},
    {"--op", "NAME", TEXT, FLAGS_OP_BENCH, FIELD(op),
     "time this op's kernels, rather than a model"},
    {"--sweep", "NAME=SIZES", BINDINGS, FLAGS_OP_BENCH, FIELD(sweeps),
     "try each of these for a named size, as in n=1,64,512 (repeatable)"},
    {"--calls", "FILE", TEXT, FLAGS_CHECK | FLAGS_TUNE, FIELD(calls),
     "use the calls that OPDOCK_RECORD wrote to this file"},
    {"--results-only", "", SWITCH, FLAGS_CHECK, FIELD(results_only),
     "skip the checks that can be waived, and those of the whole plugin"},
    {"--budget", "SECONDS", SECONDS, FLAGS_TUNE, FIELD(budget_ns),
     "spend about this long on timing, at most (default: 30)"},
    {"--output", "NAME=FILE.npy", BINDINGS, FLAGS_SESSION, FIELD(outputs),
     "compute a tensor, and save it (repeatable)"},
    {"--signature", "KEY", TEXT, FLAGS_SESSION, FIELD(signature),
     "of a SavedModel (default: serving_default)"},
    {"--tag", "TAG", TEXTS, FLAGS_SESSION, FIELD(tags),
     "choose a SavedModel's graph (repeatable; default: serve)"},
    {"--attr", "NAME=VALUE", BINDINGS, FLAGS_ATTRS, FIELD(attrs),
     "set an attribute, as in T=float32 (repeatable)"},
    {"--device", "DEVICE", TEXT, FLAGS_DEVICE, FIELD(device),
     "cpu (the default), KIND or KIND:N, as in vulkan:0"},
    {"--no-fallback", "", SWITCH, FLAGS_SESSION, FIELD(no_fallback),
     "fail rather than compute on another device"},
    {"--no-optimize", "", SWITCH, FLAGS_SESSION, FIELD(no_optimize),
     "run every needed operation as it is written"},
    {"--runs", "N", COUNT, FLAGS_RUNS, FIELD(runs), "time N runs (default: a second's worth)"},
    {"--threads", "N", COUNT, FLAGS_EXECUTION | FLAGS_TUNE, FIELD(threads),
     "compute on N threads (default: every processor)"},
    {"--timeout", "SECONDS", SECONDS, FLAGS_EXECUTION, FIELD(timeout_ns),
     "stop a run that takes longer"},
    {"--memory-budget", "MIB", COUNT, FLAGS_SESSION, FIELD(memory_budget_mib),
     "fail rather than hold more than this in tensors"},
    {"--verbose", "", SWITCH, FLAGS_EXECUTION, FIELD(verbose),
     "list on stderr which plugin ran each node"},
    {"--trace", "FILE", TEXT, FLAGS_EXECUTION, FIELD(trace), "write a trace that Perfetto opens"},
    {"--logdir", "DIR", TEXT, FLAGS_LOGDIR, FIELD(logdir),
     "record the graph and its summaries for TensorBoard"},
    {"--seed", "N", NUMBER, FLAGS_CHECK, FIELD(seed), "of the random cases (default: 1)"},
    {"--op", "NAME", TEXT, FLAGS_CHECK, FIELD(op), "check only the kernels of this op"},
    {"--strict", "", SWITCH, FLAGS_CHECK, FIELD(strict),
     "also fail if a kernel is untested or unverified, or none can run here"},
    {"--require", "DEVICE", TEXTS, FLAGS_CHECK, FIELD(required_devices),
     "fail if this device's kernels cannot run here (repeatable)"},
    {"--reference", "FILE.py", TEXTS, FLAGS_CHECK | FLAGS_OP_BENCH | FLAGS_TUNE, FIELD(references),
     "compare each op with its function in this file (repeatable)"},
    {"--python", "PROGRAM", TEXT, FLAGS_CHECK | FLAGS_OP_BENCH | FLAGS_TUNE, FIELD(python),
     "run those in this Python (default: python3)"},
    {"--shapes", "OP=SHAPES", BINDINGS, FLAGS_CHECK, FIELD(shapes),
     "also try these inputs, as in 'Norm=[[8,768],[768]]' (repeatable)"},
    {"--large", "", SWITCH, FLAGS_CHECK, FIELD(large),
     "also try tensors of more than 2^31 elements"},
    {"--fail-fast", "", SWITCH, FLAGS_CHECK, FIELD(fail_fast),
     "stop at the first failure, and do not shrink it"},
    {"--time-limit", "SECONDS", SECONDS, FLAGS_CHECK | FLAGS_OP_BENCH | FLAGS_TUNE,
     FIELD(time_limit_ns), "for each call of the plugin (default: 30)"},
    {"--replay", "CASE", TEXT, FLAGS_CHECK, FIELD(replay),
     "run one failure, or a saved call, again in one process"},
    {"--junit", "FILE", TEXT, FLAGS_CHECK, FIELD(junit), "write JUnit XML"},
    {"--html", "FILE", TEXT, FLAGS_CHECK | FLAGS_OP_BENCH, FIELD(html),
     "write a report for a browser"},
    {"--wheel", "", SWITCH, FLAGS_NEW, FIELD(wheel), "add a build of a wheel, for pip"},
    {"--cuda", "", SWITCH, FLAGS_NEW, FIELD(cuda), "add a CUDA kernel"},
    {"--cxx", "", SWITCH, FLAGS_NEW, FIELD(cxx), "write the plugin in C++"},
    {"--vulkan", "", SWITCH, FLAGS_NEW, FIELD(vulkan), "add a Vulkan kernel"},
    {"--cmake", "", SWITCH, FLAGS_NEW, FIELD(cmake), "add a build for CMake"},
    {"--bazel", "", SWITCH, FLAGS_NEW, FIELD(bazel), "add a build for Bazel"},
    {"--json", "", SWITCH, FLAGS_JSON | FLAGS_CHECK, FIELD(json), "print JSON"},
    {"--dot", "", SWITCH, FLAGS_DOT, FIELD(dot), "print the placement and copies, for Graphviz"},
    {"--plugin", "FILE", TEXTS, FLAGS_CONTEXT | FLAGS_CHECK, FIELD(plugins),
     "load a plugin by its file or name, or search a folder (repeatable)"},
    {"--lock", "FILE", TEXT, FLAGS_CONTEXT, FIELD(lock),
     "the choices of `opdock tune` (default: OPDOCK_LOCK)"},
    {"--isolate", "", SWITCH, FLAGS_CONTEXT, FIELD(isolate),
     "run each plugin that is not opdock's in a worker process"},
    {"--isolate-plugin", "PLUGIN", TEXTS, FLAGS_CONTEXT, FIELD(isolated),
     "run this one in a worker process (repeatable)"},
    {"--call-timeout", "SECONDS", SECONDS, FLAGS_CONTEXT, FIELD(call_timeout_ns),
     "for each call of an isolated plugin (default: 60)"},
    {"--fail-over", "", SWITCH, FLAGS_CONTEXT, FIELD(fail_over),
     "if a worker fails, give its call to the next kernel"},
    {"--crash-folder", "DIR", TEXT, FLAGS_CONTEXT, FIELD(crash_folder),
     "if a worker fails, save its call there"},
    {"--prefer", "PLUGIN", TEXT, FLAGS_CONTEXT, FIELD(prefer), "try this plugin's kernels first"},
    {"--disable-cpu-features", "LIST", TEXT, FLAGS_CONTEXT | FLAGS_CHECK,
     FIELD(disabled_cpu_features), "treat these as absent, as in avx512f,avx2"},
    {"--trial-timeout", "SECONDS", SECONDS, FLAGS_CONTEXT, FIELD(trial_timeout_ns),
     "how long a plugin may take to start (default: 5)"},
    {"--no-trial", "", SWITCH, FLAGS_CONTEXT, FIELD(no_trial),
     "load plugins without first trying them apart"},
    {"--allow-world-writable", "", SWITCH, FLAGS_CONTEXT, FIELD(allow_world_writable),
     "load plugins that anyone could have replaced"},
    {"--map-in-place", "", SWITCH, FLAGS_CONTEXT, FIELD(map_in_place),
     "map plugins' own files, so that perf finds their symbols"},
    {"--help", "", SWITCH, ~0u, FIELD(help), "print this help"},
};

enum { FLAG_COUNT = sizeof flags / sizeof *flags, MAX_COUNT = 100000000 };

// Ends `word` at its first '=', and returns what followed.
static char *cut_at_equals(char *word) {
  char *equals = strchr(word, '=');
  if (!equals) return NULL;
  *equals = '\0';
  return equals + 1;
}

static od_status find_flag(const char *name, unsigned flag_sets, const flag **out) {
  if (strcmp(name, "-h") == 0) name = "--help";
  bool exists = false;
  for (*out = flags; *out < flags + FLAG_COUNT; ++*out) {
    if (strcmp((*out)->name, name) != 0) continue;
    if ((*out)->set & flag_sets) return OD_OK;
    exists = true;
  }
  return od_errorf(OD_INVALID_ARGUMENT,
                   exists ? "%s is not a flag of this command" : "there is no flag %s", name);
}

static od_status parse_count(const flag *spec, const char *text, int64_t *out) {
  char *end;
  errno = 0;
  *out = strtoll(text, &end, 10);
  const long long least = spec->kind == COUNT;
  const long long most = spec->kind == COUNT ? MAX_COUNT : INT64_MAX;
  if (errno == 0 && !*end && *out >= least && *out <= most) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT, "%s needs a whole number from %lld to %lld, not '%s'",
                   spec->name, least, most, text);
}

static od_status parse_seconds(const flag *spec, const char *text, int64_t *out_ns) {
  char *end;
  const double seconds = strtod(text, &end);
  if (*end || !(seconds > 0 && seconds <= MAX_COUNT)) {
    return od_errorf(OD_INVALID_ARGUMENT,
                     "%s needs a number of seconds above 0 and up to %d, such as 2.5, not '%s'",
                     spec->name, MAX_COUNT, text);
  }
  *out_ns = seconds < 1e-9 ? 1 : (int64_t)(seconds * 1e9);
  return OD_OK;
}

// `capacity` is the number of words, which no list can exceed.
static od_status append(const flag *spec, char *text, int capacity, flag_list *list) {
  if (!list->names) {
    list->names = calloc(2 * (size_t)capacity, sizeof *list->names);
    if (!list->names) return od_out_of_memory();
    list->values = list->names + capacity;
  }
  const char *value = spec->kind == BINDINGS ? cut_at_equals(text) : NULL;
  if (!*text || (value && !*value && spec->offset != FIELD(attrs))) {
    return od_errorf(OD_INVALID_ARGUMENT, "%s needs %s, not '%s=%s'", spec->name, spec->form, text,
                     value);
  }
  list->names[list->count] = text;
  list->values[list->count++] = value;
  return OD_OK;
}

static od_status store(const flag *spec, char *value, int capacity, cli_options *options) {
  void *field = (char *)options + spec->offset;
  if (spec->kind == SWITCH) {
    *(bool *)field = true;
    return value ? od_errorf(OD_INVALID_ARGUMENT, "%s takes no value", spec->name) : OD_OK;
  }
  // An empty list of features is allowed, because a script that loops over CPU levels starts with
  // one.
  if (!value || (!*value && spec->offset != FIELD(disabled_cpu_features))) {
    return od_errorf(OD_INVALID_ARGUMENT, "%s needs %s", spec->name, spec->form);
  }
  if (spec->kind == COUNT || spec->kind == NUMBER) return parse_count(spec, value, field);
  if (spec->kind == SECONDS) return parse_seconds(spec, value, field);
  if (spec->kind != TEXT) return append(spec, value, capacity, field);
  // Any other flag may override itself, but this would seem to check or time both ops.
  if (spec->offset == FIELD(op) && options->op && strcmp(options->op, value) != 0) {
    return od_errorf(OD_INVALID_ARGUMENT, "--op takes one op, but there are '%s' and '%s'",
                     options->op, value);
  }
  *(const char **)field = value;
  return OD_OK;
}

od_status options_parse(int count, char **words, unsigned flag_sets, cli_options *options) {
  const flag *last = NULL;
  bool flags_ended = false;
  for (int i = 0; i < count; i++) {
    char *word = words[i];
    if (!flags_ended && strcmp(word, "--") == 0) {
      flags_ended = true;
      last = NULL;
    } else if (!flags_ended && word[0] == '-' && word[1]) {
      char *value = cut_at_equals(word);
      OD_TRY(find_flag(word, flag_sets, &last));
      if (!value && last->kind != SWITCH && i + 1 < count && strncmp(words[i + 1], "--", 2) != 0) {
        value = words[++i];
      }
      OD_TRY(store(last, value, count, options));
    } else if (!options->operand) {
      options->operand = word;
      last = NULL;
    } else if (last && last->kind == BINDINGS) {
      OD_TRY(store(last, word, count, options));
    } else {
      return od_errorf(OD_INVALID_ARGUMENT, "'%s' is one argument too many", word);
    }
  }
  return OD_OK;
}

void options_free(cli_options *options) {
  free(options->inputs.names);
  free(options->outputs.names);
  free(options->plugins.names);
  free(options->attrs.names);
  free(options->tags.names);
  free(options->required_devices.names);
  free(options->references.names);
  free(options->shapes.names);
  free(options->sweeps.names);
  free(options->isolated.names);
}

od_status options_require_values(const flag_list *list, const char *flag_name, const char *form) {
  for (int64_t i = 0; i < list->count; i++) {
    if (list->values[i]) continue;
    return od_errorf(OD_INVALID_ARGUMENT, "%s needs %s, not '%s'", flag_name, form, list->names[i]);
  }
  return OD_OK;
}

od_status options_print_help(unsigned flag_sets) {
  text_table table = {.alignment = "ll", .indent = "  "};
  for (const flag *spec = flags; spec < flags + FLAG_COUNT; spec++) {
    if (!(spec->set & flag_sets)) continue;
    table_cell(&table, "%s %s", spec->name, spec->form);
    table_cell(&table, "%s", spec->help);
  }
  return table_finish(&table, stdout);
}
