#include "core/loader/by_name.h"

bool is_plugin_name(const char *given) {
  struct stat facts;
  return given && *given && !strchr(given, '/') && !text_ends_with(given, ".so") &&
         (stat(given, &facts) != 0 || S_ISDIR(facts.st_mode));
}

// A file that has not given a name goes by its own, up to the first dot.
static od_string name_of(const plugin *source) {
  if (source->kind != PLUGIN_PROVIDED && *plugin_name(source))
    return (od_string){plugin_name(source), strlen(plugin_name(source))};
  const char *file = strrchr(source->path, '/') + 1;
  return (od_string){file, strcspn(file, ".")};
}

static bool has_name(const plugin *source, od_string wanted) {
  if (!source->path) return false;
  const od_string own = name_of(source);
  return own.size == wanted.size && memcmp(own.data, wanted.data, own.size) == 0;
}

static od_status unknown_name(const catalog *known, const char *name) {
  text names = {0};
  for (int64_t i = 0; i < known->plugins.count; i++) {
    const plugin *each = known->plugins.items[i];
    if (!each->path) continue;
    int64_t first = 0;
    while (!has_name(known->plugins.items[first], name_of(each))) first++;
    if (first == i)
      text_append(&names, "%s%.*s", names.length ? ", " : "", (int)name_of(each).size,
                  name_of(each).data);
  }
  od_status status =
      od_errorf(OD_NOT_FOUND, "there is no such file or plugin as '%s'. The plugins are: %s", name,
                names.length ? names.chars : "none");
  text_free(&names);
  return status;
}

od_status load_plugin_by_name(catalog *known, const char *name, plugin **out_plugin) {
  const od_string wanted = {name, strlen(name)};
  // All are marked before any is loaded, so that the best wins.
  for (int64_t i = 0; i < known->plugins.count; i++) {
    plugin *each = known->plugins.items[i];
    if (!has_name(each, wanted)) continue;
    if (!each->is_named && each->state == OD_PLUGIN_READY)
      registry_invalidate_choices(&known->registry);
    if (each->state == OD_PLUGIN_UNLOADED) OD_TRY(catalog_add_file(known, each->path, true, &each));
    each->is_named = true;
  }
  const plugin *failed = NULL;
  for (int64_t i = 0; i < known->plugins.count; i++) {
    plugin *each = *out_plugin = known->plugins.items[i];
    if (!has_name(each, wanted)) continue;
    OD_TRY(catalog_load(known, each));
    if (each->state == OD_PLUGIN_READY) return OD_OK;
    if (!failed || each->state == OD_PLUGIN_REFUSED) failed = each;
  }
  return failed ? plugin_error(failed) : unknown_name(known, name);
}
