// The checks of the plugin as a whole: being loaded, started and stopped.
#include "sdk/conformance/cases/sources.h"
#include "sdk/conformance/checks/jobs.h"
#include "sdk/conformance/checks/leaks.h"
#include "sdk/conformance/generators/generators.h"

enum { RELOADS = 5, MOST_FAILED_ALLOCATIONS = 2000 };

#define COPY_TEXT(field, text) snprintf(field, sizeof(field), "%s", text)

void check_load(const settings *given) {
  job_enter(CHECK_LOAD, "");
  current_job->may_print = true;  // It is not known yet whether there is a driver.
  od_context *context;
  od_status status = open_host_context(given, given->library, &context);
  if (!status && given->source) status = od_context_load_plugin(context, given->source);
  if (od_status_code(status) == OD_UNAVAILABLE) job_end(VERDICT_UNAVAILABLE, "%s", status->message);
  must(status);
  job_enter(CHECK_RELOAD, "when it was unloaded");
  od_context_release(context);
}

// A host would refuse whichever of the two it loads later.
static void require_no_clash(const settings *given, const subject *plugin) {
  od_context *standard = open_standard_context(given);
  for (int32_t i = 0; i < plugin->op_count; i++) {
    od_op_def def = plugin->ops[i];
    def.release = NULL;
    if (standard_generator(def.name)) must(od_context_register_op(standard, &def));
  }
  od_context_release(standard);
}

void survey(const settings *given, inventory *out) {
  job_enter(CHECK_LOAD, "");
  static subject plugin;
  must(subject_open(given, &plugin));
  if (plugin.entry_count > MAX_LISTED || plugin.op_count > MAX_LISTED ||
      plugin.device_count > MAX_LISTED) {
    job_fail(CHECK_LOAD, "the runner takes at most %d ops, kernels or devices", MAX_LISTED);
  }
  require_no_clash(given, &plugin);
  COPY_TEXT(out->name, plugin.plugin.name);
  COPY_TEXT(out->version, plugin.plugin.version ? plugin.plugin.version : "");
  for (; out->op_count < plugin.op_count; out->op_count++) {
    COPY_TEXT(out->ops[out->op_count].name, plugin.ops[out->op_count].name);
  }
  for (; out->entry_count < plugin.entry_count; out->entry_count++) {
    const od_kernel_def *entry = &plugin.entries[out->entry_count];
    listed_entry *listed = &out->entries[out->entry_count];
    COPY_TEXT(listed->op, entry->op);
    COPY_TEXT(listed->device, entry->device);
    COPY_TEXT(listed->constraints, entry->constraints);
    COPY_TEXT(listed->label, entry->label);
    COPY_TEXT(listed->cpu_features, entry->cpu_features);
    listed->priority = entry->priority;
    for (int32_t i = 0; strcmp(entry->label, OD_LABEL_CASES) != 0 && i < plugin.op_count; i++) {
      out->ops[i].has_kernel |= strcmp(plugin.ops[i].name, entry->op) == 0;
    }
  }
  for (; out->device_count < plugin.device_count; out->device_count++) {
    const od_device_def *device = &plugin.devices[out->device_count];
    COPY_TEXT(out->devices[out->device_count].kind, device->kind);
    COPY_TEXT(out->devices[out->device_count].description, device->description);
  }
}

void check_entry(const settings *given) {
  job_enter(CHECK_ENTRY, "");
  void *library;
  const od_plugin_entry_fn entry = subject_map(given, &library);
  heap_enter(PHASE_INIT);
  const od_plugin *plugin = entry(OD_ABI_VERSION);
  const uint64_t globals = subject_digest_globals();
  const bool is_pure = entry(OD_ABI_VERSION) == plugin && subject_digest_globals() == globals;
  heap_enter(PHASE_NONE);
  if (!is_pure || heap_in_use().blocks[PHASE_INIT]) {
    job_fail(CHECK_ENTRY, "its entry point allocates, or changes its globals; leave that to init");
  }
  if (!entry(OD_ABI_VERSION + 1)) {
    job_fail(CHECK_ENTRY, "its entry point declines a host of a later minor version");
  }
  const uint32_t next_major = OD_ABI_MAJOR + 1;
  const od_plugin *future = entry(next_major << 16);
  if (future && future->abi_version >> 16 != next_major) {
    job_fail(CHECK_ENTRY, "its entry point accepts a host of ABI %u.0", next_major);
  }
}

static void require_same_counts(const subject *later, const subject *first) {
  if (later->op_count == first->op_count && later->entry_count == first->entry_count &&
      later->device_count == first->device_count) {
    return;
  }
  job_fail(current_job->check, "it registered %d ops, %d kernels and %d devices, not %d, %d and %d",
           later->op_count, later->entry_count, later->device_count, first->op_count,
           first->entry_count, first->device_count);
}

static void load_and_unload(const settings *given, const subject *model) {
  subject plugin;
  must(subject_open(given, &plugin));
  require_same_counts(&plugin, model);
  subject_close(&plugin);
}

// Only the counts are of any use afterwards.
static subject loaded_once(const settings *given) {
  subject plugin;
  job_enter(CHECK_LOAD, "");
  must(subject_open(given, &plugin));
  subject_close(&plugin);
  return plugin;
}

void check_structs(const settings *given) {
  const subject model = loaded_once(given);
  job_enter(CHECK_STRUCTS, "with the larger structs of a later host");
  proxy.has_larger_structs = true;
  load_and_unload(given, &model);
}

typedef struct cycle {
  const settings *given;
  const subject *model;
  int64_t failing_allocation;
  bool has_failed;
} cycle;

static void reload(void *untyped) {
  const cycle *self = untyped;
  load_and_unload(self->given, self->model);
}

void check_reload(const settings *given) {
  const subject model = loaded_once(given);
  cycle again = {.given = given, .model = &model};
  for (int i = 0; i < RELOADS; i++) {
    job_enter(CHECK_RELOAD, "when it was loaded again");
    const holdings before = holdings_now(NULL);
    reload(&again);
    require_no_leak(before, NULL, reload, &again);
  }
  job_enter(CHECK_RELOAD, "when two contexts shared its globals");
  subject first;
  must(subject_open(given, &first));
  reload(&again);
  subject_close(&first);
}

static void load_with_failure(void *untyped) {
  cycle *self = untyped;
  subject plugin;
  heap_fail_allocation(self->failing_allocation);
  od_status status = subject_open(self->given, &plugin);
  self->has_failed = heap_fail_allocation(0);
  if (!status) require_same_counts(&plugin, self->model);
  // Any other code would have the loader give up on the plugin for good.
  if (od_status_code(status) != OD_RESOURCE_EXHAUSTED) must(status);
  od_status_free(status);
  subject_close(&plugin);
}

void check_init_failures(const settings *given) {
  const subject model = loaded_once(given);
  cycle self = {.given = given, .model = &model};
  holdings before = holdings_now(NULL);
  load_with_failure(&self);
  require_no_leak(before, NULL, load_with_failure, &self);
  if (job_waives(CHECK_ALLOCATIONS)) return;
  job_blame(CHECK_ALLOCATIONS);
  do {
    char activity[64];
    snprintf(activity, sizeof activity, "when allocation %d of init failed",
             (int)++self.failing_allocation);
    job_enter(CHECK_ALLOCATIONS, activity);
    before = holdings_now(NULL);
    load_with_failure(&self);
    require_no_leak(before, NULL, load_with_failure, &self);
  } while (self.has_failed && self.failing_allocation < MOST_FAILED_ALLOCATIONS);
}

static bool takes_example(const settings *given, int32_t entry, const json_t *examples,
                          size_t index) {
  rig setup;
  combinations all;
  rig_describe(given, entry, &setup);
  combinations_of(&setup, &all);
  bool is_taken = false;
  for (int32_t i = 0; i < all.count && !is_taken; i++) {
    const combination types = combination_at(&all, i);
    test_case made;
    case_begin(&made, &setup, &types, NULL);
    example_case(&made, examples, index);
    is_taken = !made.is_discarded;
    case_free(&made);
  }
  rig_close(&setup);
  job_enter(CHECK_CASES, "");
  return is_taken;
}

static void require_op(const subject *plugin, const char *op, const char *what, size_t index) {
  for (int32_t i = 0; i < plugin->entry_count; i++) {
    if (!op || strcmp(plugin->entries[i].op, op) == 0) return;
  }
  if (op) job_fail(CHECK_CASES, "%s %zu: the plugin has no kernel for '%s'", what, index + 1, op);
}

// What no kernel takes would otherwise be passed over without a word.
void check_examples(const settings *given) {
  static subject plugin;
  job_enter(CHECK_CASES, "");
  if (given->cases_error) job_fail(CHECK_CASES, "%s", given->cases_error->message);
  must(subject_open(given, &plugin));
  for (size_t i = 0; i < json_array_size(given->cases.waivers); i++)
    require_op(&plugin, cases_file_waiver(&given->cases, i).op, "waiver", i);
  for (size_t i = 0; i < json_array_size(given->cases.domains); i++)
    require_op(&plugin, cases_file_domain(&given->cases, i).op, "domain", i);
  const json_t *examples = given->cases.examples;
  for (size_t index = 0; index < json_array_size(examples); index++) {
    const char *op = example_op(examples, index);
    require_op(&plugin, op, "example", index);
    bool is_taken = false;
    for (int32_t entry = 0; entry < plugin.entry_count && !is_taken; entry++) {
      const od_kernel_def *def = &plugin.entries[entry];
      if (strcmp(def->op, op) != 0 || strcmp(def->label, OD_LABEL_CASES) == 0) continue;
      is_taken = takes_example(given, entry, examples, index);
    }
    if (!is_taken) {
      job_fail(CHECK_CASES, "example %zu: no kernel of the plugin takes its dtypes", index + 1);
    }
  }
}
