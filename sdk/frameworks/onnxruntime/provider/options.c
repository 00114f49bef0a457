#include "sdk/frameworks/onnxruntime/provider/options.h"

#include <math.h>

#include "sdk/frameworks/onnxruntime/runtime.h"

#define OPTION_PREFIX "ep.opdockexecutionprovider."

static od_status read_plugins(provider_options *self, arena *memory, char *paths) {
  self->plugins = ARENA_NEW(memory, const char *, strlen(paths));
  if (!self->plugins) return od_out_of_memory();
  for (const char *path; (path = strsep(&paths, ":"));) {
    if (*path) self->plugins[self->plugin_count++] = path;
  }
  return OD_OK;
}

static od_status read_threads(provider_options *self, const char *text) {
  char *end;
  self->threads = strtoll(text, &end, 10);
  if (!*end && self->threads >= 0) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT, "the option 'threads' must be a count, not '%s'", text);
}

static od_status read_isolation(od_isolation *self, const char *name, const char *text) {
  char *end;
  const double number = strtod(text, &end);
  if (strcmp(name, "call_timeout") == 0) {
    if (*end || !(number > 0 && number <= 1e9))
      return od_errorf(OD_INVALID_ARGUMENT, "the option '%s' must be a number of seconds, not '%s'",
                       name, text);
    self->call_timeout_ms = (int64_t)ceil(number * 1000);
  } else if (strcmp(text, "0") != 0 && strcmp(text, "1") != 0) {
    return od_errorf(OD_INVALID_ARGUMENT, "the option '%s' must be 0 or 1, not '%s'", name, text);
  } else if (strcmp(name, "isolate") == 0) {
    self->mode = *text == '1' ? OD_ISOLATE_ALL : OD_ISOLATE_LISTED;
  } else {
    self->flags = *text == '1' ? OD_ISOLATE_FAIL_OVER : 0;
  }
  return OD_OK;
}

static od_status read_entry(provider_options *self, arena *memory, const char *key,
                            const char *value) {
  if (strcmp(key, "session.disable_cpu_ep_fallback") == 0)
    self->has_cpu_fallback = strcmp(value, "1") != 0;
  if (strncmp(key, OPTION_PREFIX, strlen(OPTION_PREFIX)) != 0) return OD_OK;
  const char *name = key + strlen(OPTION_PREFIX);
  char *copy = (char *)arena_format(memory, "%s", value);
  if (!copy) return od_out_of_memory();
  if (strcmp(name, "plugins") == 0) return read_plugins(self, memory, copy);
  if (strcmp(name, "threads") == 0) return read_threads(self, copy);
  if (strcmp(name, "isolate") == 0 || strcmp(name, "call_timeout") == 0 ||
      strcmp(name, "fail_over") == 0)
    return read_isolation(&self->isolation, name, copy);
  if (strcmp(name, "device") == 0) {
    self->device = copy;
  } else if (strcmp(name, "prefer") == 0) {
    self->prefer = copy;
  } else if (strcmp(name, "lock") == 0) {
    self->lock = copy;
  } else if (strcmp(name, "report") == 0) {
    self->report = copy;
  } else {
    return od_errorf(OD_INVALID_ARGUMENT,
                     "there is no option '%s'; there are call_timeout, device, fail_over, isolate, "
                     "lock, plugins, prefer, report and threads",
                     name);
  }
  return OD_OK;
}

od_status options_read(const OrtSessionOptions *session, arena *memory, provider_options *out) {
  *out = (provider_options){.device = "",
                            .prefer = "",
                            .report = "",
                            .has_cpu_fallback = true,
                            .isolation.struct_size = sizeof(od_isolation)};
  OrtKeyValuePairs *entries = NULL;
  OD_TRY(ort_check(ort->GetSessionOptionsConfigEntries(session, &entries)));
  const char *const *keys, *const *values;
  size_t count = 0;
  ort->GetKeyValuePairs(entries, &keys, &values, &count);
  od_status status = OD_OK;
  for (size_t i = 0; !status && i < count; i++)
    status = read_entry(out, memory, keys[i], values[i]);
  ort->ReleaseKeyValuePairs(entries);
  OD_TRY(status);
  if (*out->device) return OD_OK;
  const char *device = secure_getenv("OPDOCK_DEVICE");
  out->device = arena_format(memory, "%s", device && *device ? device : OD_DEVICE_CPU);
  return out->device ? OD_OK : od_out_of_memory();
}

od_status options_make_context(const provider_options *self, od_context **out_context) {
  const od_context_options options = {.struct_size = sizeof options,
                                      .plugin_paths = self->plugins,
                                      .plugin_path_count = self->plugin_count,
                                      .thread_count = self->threads,
                                      .preferred_plugin = *self->prefer ? self->prefer : NULL,
                                      .lock_path = self->lock,
                                      .isolation = &self->isolation};
  return od_context_create(&options, out_context);
}
