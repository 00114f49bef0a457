// From a discovered file to a running plugin: which of its builds, whether it may, and its start.
#include <unistd.h>

#include "core/loader/catalog.h"
#include "core/loader/registrar.h"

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
  for (int64_t i = 0; i < source->manifest.cpu_features.count; i++) {
    needed |= cpu_features_implied(source->manifest.cpu_features.items[i]);
  }
  return __builtin_popcountll(needed);
}

static bool is_better_build(const plugin *a, const plugin *b) {
  if (a->is_named != b->is_named) return a->is_named;
  int order = compare_versions(a->version, b->version);
  if (!order) order = count_needed_features(a) - count_needed_features(b);
  return order ? order > 0 : a->order < b->order;
}

static bool are_builds_of_one(const plugin *a, const plugin *b) {
  return a->path && b->path && *a->name && strcmp(a->name, b->name) == 0;
}

// The build that is running, or else the best that is still to be tried.
static plugin *leading_build(const catalog *self, plugin *source) {
  plugin *best = source;
  for (int64_t i = 0; i < self->plugins.count; i++) {
    plugin *each = self->plugins.items[i];
    if (!are_builds_of_one(each, source)) continue;
    if (each->condition == OD_PLUGIN_READY) return each;
    if (each->condition == OD_PLUGIN_DISCOVERED && is_better_build(each, best)) best = each;
  }
  return best;
}

static od_status passed_over_for(const plugin *winner) {
  return od_errorf(OD_UNAVAILABLE, "another build of '%s' is in use: %s%s%s", winner->name,
                   winner->path, *winner->version ? ", version " : "", winner->version);
}

static od_status pass_over_other_builds(const catalog *self, const plugin *winner) {
  for (int64_t i = 0; i < self->plugins.count; i++) {
    plugin *each = self->plugins.items[i];
    if (each->condition != OD_PLUGIN_DISCOVERED || !are_builds_of_one(each, winner)) continue;
    od_status reason = passed_over_for(winner);
    if (reason->code == OD_RESOURCE_EXHAUSTED) return reason;
    plugin_fail(each, reason);
    each->is_passed_over = true;
  }
  return OD_OK;
}

static od_status find_provider(catalog *self, plugin *source, bool retries_refusal) {
  const plugin *failed = NULL;
  for (int64_t i = 0; i < self->providers.count; i++) {
    plugin *each = self->providers.items[i];
    if (!plugin_provides(each, source->path)) continue;
    OD_TRY(catalog_load_or_retry(self, each, retries_refusal));
    if (each->condition != OD_PLUGIN_READY) {
      failed = each;
      continue;
    }
    const char *version = arena_text(&source->memory, each->version);
    if (!version) return od_out_of_memory();
    source->version = version;
    source->provider = plugin_retain(each);
    source->entry = each->entry;
    return OD_OK;
  }
  return failed ? plugin_error(failed)
                : od_errorf(OD_NOT_FOUND, "no plugin reads files of its kind");
}

static od_status admit_and_map(catalog *self, plugin *source, bool retries_refusal) {
  if (source->is_provided) OD_TRY(find_provider(self, source, retries_refusal));
  opened_plugin opened;
  od_status status = plugin_recheck(source, self->cpu_features, &opened);
  if (!status) status = policy_admit(&self->policy, source, opened.identity, retries_refusal);
  if (!status && !source->is_provided) {
    status = plugin_map(source, &opened, self->policy.flags & OD_CONTEXT_MAP_IN_PLACE);
  }
  if (opened.file >= 0) close(opened.file);
  return status;
}

static od_status start(catalog *self, plugin *source, bool retries_refusal,
                       const plugin *replaced) {
  OD_TRY(admit_and_map(self, source, retries_refusal));
  // Without a manifest, it has only now said its name.
  if (replaced && strcmp(source->name, replaced->name) != 0) {
    return od_errorf(OD_FAILED_PRECONDITION, "it is now the plugin '%s', not '%s'", source->name,
                     replaced->name);
  }
  const plugin *leading = replaced ? source : leading_build(self, source);
  if (leading->condition == OD_PLUGIN_READY) {
    source->is_passed_over = true;
    return passed_over_for(leading);
  }
  source->is_preferred = catalog_prefers(self, source);
  return registrar_initialise(source, &self->registry, replaced);
}

od_status catalog_start(catalog *self, plugin *source, bool retries_refusal,
                        const plugin *replaced) {
  od_status status = start(self, source, retries_refusal, replaced);
  if (!status) return OD_OK;
  plugin_stop(source);
  if (status->code == OD_RESOURCE_EXHAUSTED)
    return od_status_prefix(status, "plugin %s", source->path);
  plugin_fail(source, status);
  return OD_OK;
}

od_status catalog_load_or_retry(catalog *self, plugin *source, bool retries_refusal) {
  if (retries_refusal && source->condition == OD_PLUGIN_REFUSED && source->verdict_was_remembered) {
    od_status_free(source->failure);
    source->failure = OD_OK;
    source->condition = OD_PLUGIN_DISCOVERED;
  }
  while (source->condition == OD_PLUGIN_DISCOVERED) {
    plugin *leading = leading_build(self, source);
    if (leading->condition != OD_PLUGIN_READY) {
      OD_TRY(catalog_start(self, leading, retries_refusal || leading->is_named, NULL));
    }
    if (leading->condition == OD_PLUGIN_READY) OD_TRY(pass_over_other_builds(self, leading));
  }
  return OD_OK;
}
