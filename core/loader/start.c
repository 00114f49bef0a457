// Takes a plugin from discovered to running: chooses among its builds, checks that it may run, maps
// it, and registers what its `init` gives.
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/exit_watch.h"
#include "core/base/float_mode.h"
#include "core/base/machine.h"
#include "core/loader/catalog.h"
#include "core/registry/registrar.h"

// "1.10" is above "1.9", and "1.0" above "1.0-rc1".
static int compare_versions(const char *a, const char *b) {
  char releases[2][64];
  const size_t lengths[] = {strcspn(a, "-+"), strcspn(b, "-+")};
  (void)snprintf(releases[0], sizeof releases[0], "%.*s", (int)lengths[0], a);
  (void)snprintf(releases[1], sizeof releases[1], "%.*s", (int)lengths[1], b);
  const int order = strverscmp(releases[0], releases[1]);
  if (order) return order;
  const bool is_early[] = {a[lengths[0]] == '-', b[lengths[1]] == '-'};
  return is_early[0] && is_early[1] ? strverscmp(a + lengths[0], b + lengths[1])
                                    : is_early[1] - is_early[0];
}

static int count_needed_features(const plugin *source) {
  cpu_feature_set needed = 0;
  for (int64_t i = 0; i < file_of(source)->manifest.cpu_features.count; i++) {
    needed |= cpu_features_implied(file_of(source)->manifest.cpu_features.items[i]);
  }
  return __builtin_popcountll(needed);
}

static bool is_better_build(const plugin *a, const plugin *b) {
  if (a->is_named != b->is_named) return a->is_named;
  // A file that is merely found must not replace the standard ops by taking their plugin's name.
  if (plugin_is_standard(a) && file_of(a)->is_installed != file_of(b)->is_installed) {
    return file_of(a)->is_installed;
  }
  int order = compare_versions(a->version, b->version);
  if (!order) order = count_needed_features(a) - count_needed_features(b);
  return order ? order > 0 : a->order < b->order;
}

static bool are_builds_of_one(const plugin *a, const plugin *b) {
  return a->path && b->path && *plugin_name(a) && strcmp(plugin_name(a), plugin_name(b)) == 0;
}

// The build that is running, or else the best that is still to be tried.
static plugin *leading_build(const catalog *self, plugin *source) {
  plugin *best = source;
  for (int64_t i = 0; i < self->plugins.count; i++) {
    plugin *each = self->plugins.items[i];
    if (!are_builds_of_one(each, source)) continue;
    if (each->state == OD_PLUGIN_READY) return each;
    if (each->state == OD_PLUGIN_DISCOVERED && is_better_build(each, best)) best = each;
  }
  return best;
}

static od_status passed_over_for(const plugin *winner) {
  return od_errorf(OD_UNAVAILABLE, "another build of '%s' is in use: %s%s%s", plugin_name(winner),
                   winner->path, *winner->version ? ", version " : "", winner->version);
}

static od_status pass_over_other_builds(const catalog *self, const plugin *winner) {
  for (int64_t i = 0; i < self->plugins.count; i++) {
    plugin *each = self->plugins.items[i];
    if (each->state != OD_PLUGIN_DISCOVERED || !are_builds_of_one(each, winner)) continue;
    od_status reason = passed_over_for(winner);
    if (reason->code == OD_RESOURCE_EXHAUSTED) return reason;
    plugin_fail(each, reason);
    file_of(each)->is_passed_over = true;
  }
  return OD_OK;
}

static od_status find_provider(catalog *self, plugin *source) {
  const plugin *failed = NULL;
  for (int64_t i = 0; i < self->providers.count; i++) {
    plugin *each = self->providers.items[i];
    if (!plugin_provides(each, source->path)) continue;
    OD_TRY(catalog_load(self, each));
    if (each->state == OD_PLUGIN_READY) return plugin_use_provider(source, each);
    failed = each;
  }
  return failed && failed->failure ? plugin_error(failed)
                                   : od_errorf(OD_NOT_FOUND, "no plugin reads files of its kind");
}

typedef struct admission {
  copy_check check;
  const policy *policy;
  const plugin *source;
} admission;

static od_status admit_copy(const copy_check *check, int copy) {
  const admission *self = (const admission *)check;
  return policy_admit_bytes(self->policy, self->source, copy);
}

static od_status map_or_isolate(const policy *rules, plugin *source, const opened_plugin *opened) {
  const admission asked = {{admit_copy}, rules, source};
  const bool in_place = rules->flags & OD_CONTEXT_MAP_IN_PLACE,
             has_code = source->kind != PLUGIN_PROVIDED;
  if (!policy_isolates(rules, source))
    return has_code ? plugin_map(source, opened, in_place, &asked.check) : OD_OK;
  if (has_code && !in_place)
    OD_TRY(image_copy(source->path, opened->file, opened->identity, &asked.check,
                      &file_of(source)->code));
  return plugin_isolate(source, &rules->isolator, rules->trial_timeout_ms);
}

static od_status admit_and_map(catalog *self, plugin *source, bool *out_is_temporary) {
  if (source->kind == PLUGIN_PROVIDED) OD_TRY(find_provider(self, source));
  opened_plugin opened;
  od_status status = plugin_recheck(source, self->cpu_features, &opened);
  if (!status) status = policy_admit_bytes(&self->policy, source, opened.file);
  if (!status) status = policy_admit(&self->policy, source, opened.identity, out_is_temporary);
  if (!status) status = map_or_isolate(&self->policy, source, &opened);
  if (!status && source->kind == PLUGIN_WITHOUT_MANIFEST) {
    status = policy_admit_bytes(&self->policy, source, opened.file);
  }
  if (opened.file >= 0) close(opened.file);
  return status;
}

// Which of two plugins that define one op has the better claim to it. That one's definition is
// used, and if the two disagree the other plugin is refused. Nothing here depends on what has been
// loaded, so neither does the outcome.
static bool has_better_claim(const plugin *a, const plugin *b) {
  if (plugin_is_standard(a) != plugin_is_standard(b)) return plugin_is_standard(a);
  if (a->is_named != b->is_named) return a->is_named;
  if (file_of(a)->is_installed != file_of(b)->is_installed) return file_of(a)->is_installed;
  return a->kind != b->kind ? a->kind < b->kind : a->order < b->order;
}

od_status catalog_load_definition(catalog *self, const op_entry *entry, const plugin *rival) {
  pointer_list tried = {0};
  od_status status = OD_OK;
  while (!status && !entry->definition) {
    plugin *best = NULL;
    for (int64_t i = 0; i < entry->announcers.count; i++) {
      plugin *each = entry->announcers.items[i];
      if (each->state != OD_PLUGIN_DISCOVERED || list_contains(&tried, each)) continue;
      if (rival && (are_builds_of_one(each, rival) || !has_better_claim(each, rival))) continue;
      if (!best || has_better_claim(each, best)) best = each;
    }
    if (!best) break;
    status = list_push(&tried, best);
    if (!status) status = catalog_load(self, best);
  }
  list_free(&tried);
  return status;
}

static od_status check_registration(catalog *self, const registration *collected,
                                    const plugin *replaced) {
  const plugin *source = collected->plugin;
  if (!collected->ops.count && !collected->kernels.count && !collected->devices.count &&
      !file_of(source)->manifest.suffixes.count) {
    return od_errorf(OD_INVALID_ARGUMENT, "it registered nothing");
  }
  if (replaced) OD_TRY(registrar_check_replaces(collected, &self->registry, replaced));
  for (int64_t i = 0; i < collected->ops.count; i++) {
    const op *definition = collected->ops.items[i];
    const op_entry *entry = map_find(&self->registry.ops, definition->schema.name);
    if (entry) OD_TRY(catalog_load_definition(self, entry, source));
  }
  return OD_OK;
}

static od_status init_and_register(catalog *self, plugin *source, const plugin *replaced) {
  registration collected = registrar_begin(source, file_of(source)->provider);
  od_status status = plugin_init(source, &collected.visible);
  // A driver that cannot open its files looks the same to a plugin as one that is not installed.
  if (status && machine_is_short_of_descriptors()) {
    od_status cause = status;
    status =
        od_errorf(OD_RESOURCE_EXHAUSTED, "too few file descriptors are free: %s", cause->message);
    od_status_free(cause);
  }
  if (plugin_uses_cxx(source) || (collected.devices.count && source->owner.stays_mapped)) {
    exit_watch_arm();
  }
  const int64_t op_count = collected.ops.count;
  const int64_t kernel_count = collected.kernels.count;
  if (!status) status = check_registration(self, &collected, replaced);
  OD_TRY(registrar_end(&collected, &self->registry, status));
  source->op_count = op_count;
  source->kernel_count = kernel_count;
  source->state = OD_PLUGIN_READY;
  return OD_OK;
}

static od_status start(catalog *self, plugin *source, const plugin *replaced,
                       bool *out_is_temporary) {
  OD_TRY(admit_and_map(self, source, out_is_temporary));
  // A plugin that has no manifest has only now given its name.
  if (replaced && strcmp(plugin_name(source), plugin_name(replaced)) != 0) {
    return od_errorf(OD_FAILED_PRECONDITION, "it is now the plugin '%s', not '%s'",
                     plugin_name(source), plugin_name(replaced));
  }
  const plugin *leading = replaced ? source : leading_build(self, source);
  if (leading->state == OD_PLUGIN_READY) {
    file_of(source)->is_passed_over = true;
    return passed_over_for(leading);
  }
  source->is_preferred = catalog_prefers(self, source);
  return init_and_register(self, source, replaced);
}

od_status catalog_start(catalog *self, plugin *source, const plugin *replaced) {
  plugin_file *file = file_of(source);
  bool is_temporary = false;
  // A library that was linked with -ffast-math changes the floating-point mode as it loads.
  const float_mode mode = float_mode_get();
  file->is_starting = true;
  od_status status = start(self, source, replaced, &is_temporary);
  file->is_starting = false;
  float_mode_set(mode);
  if (!status) return OD_OK;
  plugin_stop(source);
  if (status->code == OD_RESOURCE_EXHAUSTED) {
    return od_status_prefix(status, "plugin %s", source->path);
  }
  plugin_fail(source, status);
  file->temporary_failures += is_temporary;
  file->failed_at_ns = is_temporary ? monotonic_ns() : 0;
  return OD_OK;
}

od_status catalog_load(catalog *self, plugin *source) {
  while (source->state == OD_PLUGIN_DISCOVERED) {
    plugin *leading = leading_build(self, source);
    // Starting one plugin can load another, which may lead back to the first.
    if (file_of(leading)->is_starting) break;
    if (leading->state != OD_PLUGIN_READY) OD_TRY(catalog_start(self, leading, NULL));
    if (leading->state == OD_PLUGIN_READY) OD_TRY(pass_over_other_builds(self, leading));
  }
  return OD_OK;
}

bool catalog_retry_failures(catalog *self, int64_t started_ns) {
  enum { MOST_DOUBLINGS = 10 };
  bool has_any = false;
  for (int64_t i = 0; i < self->plugins.count; i++) {
    plugin *each = self->plugins.items[i];
    plugin_file *file = file_of(each);
    if (!file->failed_at_ns || file->failed_at_ns >= started_ns) continue;
    const int doublings =
        file->temporary_failures > MOST_DOUBLINGS ? MOST_DOUBLINGS : file->temporary_failures - 1;
    const double waited_ms = (double)(started_ns - file->failed_at_ns) / 1e6;
    if (waited_ms < (double)self->policy.trial_timeout_ms * ((1 << doublings) - 1)) continue;
    od_status_free(each->failure);
    each->failure = OD_OK;
    each->state = OD_PLUGIN_DISCOVERED;
    file->failed_at_ns = 0;
    has_any = true;
  }
  return has_any;
}
