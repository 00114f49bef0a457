#include "core/loader/policy.h"

#include <errno.h>

#include "core/loader/paths.h"
#include "core/loader/trial.h"

enum { DEFAULT_TRIAL_MS = 5000 };

od_status policy_from(const od_context_options *options, arena *memory, policy *out_policy) {
  if (options->trial_timeout_ms < 0 || options->allowed_file_count < 0) {
    return od_errorf(OD_INVALID_ARGUMENT,
                     "the trial's timeout, or the count of allowed files, is negative");
  }
  *out_policy = (policy){
      .flags = options->flags,
      .hooks = out_policy->hooks,
      .isolator = out_policy->isolator,
      .trial_timeout_ms = options->trial_timeout_ms ? options->trial_timeout_ms : DEFAULT_TRIAL_MS,
      .disabled_cpu_features = arena_text(memory, options->disabled_cpu_features)};
  if (!out_policy->disabled_cpu_features) return od_out_of_memory();
  if (!options->allowed_files) return OD_OK;
  out_policy->allowed_files = ARENA_NEW(memory, const char *, options->allowed_file_count);
  if (!out_policy->allowed_files) return od_out_of_memory();
  for (int64_t i = 0; i < options->allowed_file_count; i++) {
    OD_TRY(path_absolute(memory, options->allowed_files[i], &out_policy->allowed_files[i]));
  }
  out_policy->allowed_file_count = options->allowed_file_count;
  return OD_OK;
}

static bool is_allowed(const policy *self, file_identity identity) {
  for (int64_t i = 0; i < self->allowed_file_count; i++) {
    if (is_same_file(identity_at(self->allowed_files[i]), identity)) return true;
  }
  return !self->allowed_files;
}

// Cuts the absolute path down to its folder.
static char *to_folder(char *path) {
  char *slash = strrchr(path, '/');
  slash[slash == path] = '\0';
  return path;
}

static od_status refuse_if_world_writable(const char *path) {
  struct stat facts;
  if (stat(path, &facts) != 0 || !(facts.st_mode & S_IWOTH)) return OD_OK;
  return od_errorf(OD_PERMISSION_DENIED,
                   "anyone may write to %s; move the plugin, or run `chmod o-w`", path);
}

bool policy_isolates(const policy *self, const plugin *source) {
  const plugin_file *file = file_of(source);
  return (file->provider && file->provider->is_isolated) ||
         (self->isolator.isolates && self->isolator.isolates(&self->isolator, plugin_name(source),
                                                             source->path, file->is_installed));
}

od_status policy_admit_bytes(const policy *self, const plugin *source, int file) {
  if (!self->hooks.admit_plugin) return OD_OK;
  od_status status = self->hooks.admit_plugin(self->hooks.user_data, plugin_name(source), file);
  return status ? adopt_status(status) : OD_OK;
}

od_status policy_admit(const policy *self, const plugin *source, file_identity identity,
                       bool *out_is_temporary) {
  if (!is_allowed(self, identity)) {
    return od_errorf(OD_PERMISSION_DENIED, "it is not among the files that the host allows");
  }
  char real[PATH_MAX], named[PATH_MAX];
  if (!realpath(source->path, real)) {
    return errno == ENOMEM
               ? od_out_of_memory()
               : od_errorf(OD_NOT_FOUND, "its path cannot be followed: %s", strerror(errno));
  }
  // Whoever can change an installed plugin can change this library too.
  if (file_of(source)->is_installed) return OD_OK;
  if (!(self->flags & OD_CONTEXT_ALLOW_WORLD_WRITABLE)) {
    (void)snprintf(named, sizeof named, "%s", source->path);
    OD_TRY(refuse_if_world_writable(to_folder(named)));
    OD_TRY(refuse_if_world_writable(real));
    OD_TRY(refuse_if_world_writable(to_folder(real)));
  }
  if (self->flags & OD_CONTEXT_NO_TRIAL || policy_isolates(self, source)) return OD_OK;
  const plugin *provider = file_of(source)->provider;
  const trial attempt = {
      .path = source->path,
      .identity = identity,
      .provider = provider ? provider->path : NULL,
      .provider_identity = provider ? file_of(provider)->code.identity : (file_identity){0},
      .disabled_cpu_features = self->disabled_cpu_features,
      .timeout_ms = self->trial_timeout_ms};
  return trial_run(&attempt, out_is_temporary);
}
