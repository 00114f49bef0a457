#include "core/loader/plugin.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "core/base/boundary.h"

plugin *plugin_without_file(const char *name) {
  plugin *self = calloc(1, sizeof *self);
  if (!self) return NULL;
  atomic_init(&self->references, 1);
  self->name = name;
  self->version = "";
  self->condition = OD_PLUGIN_READY;
  return self;
}

static od_status check_abi(uint32_t needed) {
  const uint32_t major = needed >> 16;
  if (major == OD_ABI_MAJOR && needed <= OD_ABI_VERSION) return OD_OK;
  return od_errorf(OD_FAILED_PRECONDITION, "it needs %s ABI, %u.%u, but this opdock has %d.%d",
                   needed > OD_ABI_VERSION ? "a newer" : "an older", major, needed & 0xffff,
                   OD_ABI_MAJOR, OD_ABI_MINOR);
}

static od_status check_needs(const manifest *needs, cpu_feature_set features) {
  if (needs->name) OD_TRY(check_abi(needs->abi_version));
  for (int64_t i = 0; i < needs->cpu_features.count; i++) {
    const od_string missing = cpu_missing_feature(features, needs->cpu_features.items[i]);
    if (missing.size) {
      return od_errorf(OD_UNAVAILABLE, "it needs the CPU feature %.*s", (int)missing.size,
                       missing.data);
    }
  }
  return OD_OK;
}

static od_status open_error(const char *path) {
  const int cause = errno;
  struct stat link;
  if (cause == ENOENT && lstat(path, &link) == 0) {
    return od_errorf(OD_NOT_FOUND, "it is a link to a file that does not exist");
  }
  if (cause == ENOENT) return od_errorf(OD_NOT_FOUND, "there is no such file");
  return od_errorf(cause == EACCES ? OD_PERMISSION_DENIED : OD_INVALID_ARGUMENT,
                   "it cannot be opened: %s", strerror(cause));
}

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
static od_status read_file(const char *path, arena *memory, manifest *out_manifest) {
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (file < 0) return open_error(path);
  struct stat facts = {0};
  od_status status = fstat(file, &facts) == 0 && S_ISREG(facts.st_mode)
                         ? manifest_read(file, (uint64_t)facts.st_size, memory, out_manifest)
                         : od_errorf(OD_INVALID_ARGUMENT, "it is %s",
                                     S_ISDIR(facts.st_mode) ? "a folder" : "not a regular file");
  close(file);
  return status;
}

od_status plugin_examine(const char *path, cpu_feature_set features, plugin **out_plugin) {
  plugin *self = plugin_without_file("");
  if (!self) return od_out_of_memory();
  self->condition = OD_PLUGIN_DISCOVERED;
  self->path = arena_text(&self->memory, path);
  od_status status =
      self->path ? read_file(path, &self->memory, &self->manifest) : od_out_of_memory();
  if (status) manifest_free(&self->manifest);
  if (!status) status = check_needs(&self->manifest, features);
  if (od_status_code(status) == OD_RESOURCE_EXHAUSTED) {
    plugin_release(self);
    return status;
  }
  if (self->manifest.name) {
    self->name = self->manifest.name;
    self->version = self->manifest.version;
    self->op_count = self->manifest.ops.count;
    self->kernel_count = self->manifest.kernels.count;
  }
  if (status) plugin_fail(self, status);
  *out_plugin = self;
  return OD_OK;
}

static od_status dlopen_error(const char *path) {
  const char *cause = dlerror();
  if (!cause) cause = "no reason was given";
  const size_t length = strlen(path);
  if (strncmp(cause, path, length) == 0 && cause[length] == ':') cause += length + 2;
  return od_errorf(OD_FAILED_PRECONDITION, "it cannot be loaded: %s", cause);
}

od_status plugin_map(plugin *self, od_plugin *out_entry) {
  // Binding now turns a missing symbol into an error here, rather than a crash in some later call.
  self->library = dlopen(self->path, RTLD_NOW | RTLD_LOCAL);
  if (!self->library) return dlopen_error(self->path);
  od_plugin_entry_fn entry = (od_plugin_entry_fn)dlsym(self->library, OD_PLUGIN_ENTRY_NAME);
  if (!entry) {
    return od_errorf(OD_INVALID_ARGUMENT, "it has no entry point: it does not export %s",
                     OD_PLUGIN_ENTRY_NAME);
  }
  const od_plugin *described = entry(OD_ABI_VERSION);
  if (!described) {
    return od_errorf(OD_FAILED_PRECONDITION, "its entry point declined ABI %d.%d", OD_ABI_MAJOR,
                     OD_ABI_MINOR);
  }
  OD_TRY(READ_SIZED(od_plugin, out_entry, described));
  OD_TRY(check_abi(out_entry->abi_version));
  if (!out_entry->name || !out_entry->init) {
    return od_errorf(OD_INVALID_ARGUMENT, "its entry point gave no name, or no `init`");
  }
  self->stays_mapped = out_entry->flags & OD_PLUGIN_STAYS_MAPPED;
  if (self->manifest.name) return OD_OK;
  const char *name = arena_text(&self->memory, out_entry->name);
  const char *version = arena_text(&self->memory, out_entry->version);
  if (!name || !version) return od_out_of_memory();
  self->name = name;
  self->version = version;
  return OD_OK;
}

void plugin_stop(plugin *self) {
  if (self->shutdown) self->shutdown(self->state);
  if (self->library && !self->stays_mapped) dlclose(self->library);
  self->shutdown = NULL;
  self->library = NULL;
}

void plugin_fail(plugin *self, od_status cause) {
  self->condition = cause->code == OD_UNAVAILABLE ? OD_PLUGIN_UNAVAILABLE : OD_PLUGIN_REFUSED;
  self->failure = cause;
}

od_status plugin_error(const plugin *self) {
  if (!self->failure) return OD_OK;
  return od_errorf(self->failure->code, "plugin %s: %s", self->path, self->failure->message);
}

void plugin_release(plugin *self) {
  if (!self || !refcount_drop(&self->references)) return;
  arena_free(&self->memory);
  plugin_stop(self);
  manifest_free(&self->manifest);
  od_status_free(self->failure);
  free(self);
}
