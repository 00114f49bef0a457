// libopdock_lock.so, which the core loads for a context that has a lock or a record.
#include "sdk/lock/call_text.h"
#include "sdk/lock/lock_file.h"
#include "sdk/lock/recorder.h"

typedef struct lock_hooks {
  arena memory;
  const char *path;
  lock_file lock;
  rule_table rules;
  const char *processor;    // This machine's.
  const char **mismatches;  // For each of the lock's devices: what to say on another kind.
  recorder *recorder;
} lock_hooks;

static void release(void *untyped) {
  lock_hooks *self = untyped;
  recorder_close(self->recorder);
  arena_free(&self->memory);
  free(self);
}

static const char *describe_mismatch(void *untyped, const od_stream *stream) {
  const lock_hooks *self = untyped;
  char text[DEVICE_TEXT_SIZE];
  const char *present = stream ? describe_device(stream, text) : self->processor;
  for (int64_t i = 0; i < self->lock.device_count; i++) {
    const locked_device *measured = &self->lock.devices[i];
    if (strcmp(measured->kind, device_kind_of(stream)) == 0 &&
        strcmp(measured->description, present) != 0) {
      return self->mismatches[i];
    }
  }
  return NULL;
}

static od_status find_rules(void *untyped, const od_op_call *call,
                            const od_kernel_rule *const **out_rules, int64_t *out_count) {
  const lock_hooks *self = untyped;
  rule_table_find(&self->rules, call, !describe_mismatch(untyped, call->stream), out_rules,
                  out_count);
  return OD_OK;
}

static const char *chosen_plugin(void *untyped, int64_t index) {
  const lock_hooks *self = untyped;
  return index < self->lock.plugin_count ? self->lock.plugins[index].name : NULL;
}

static od_status admit_plugin(void *untyped, const char *name, int file) {
  const lock_hooks *self = untyped;
  for (const locked_plugin *each = self->lock.plugins;
       each < self->lock.plugins + self->lock.plugin_count; each++) {
    if (strcmp(each->name, name) != 0) continue;
    char hash[HASH_TEXT_SIZE];
    OD_TRY(hash_descriptor(file, hash));
    if (strcmp(hash, each->hash) == 0) return OD_OK;
    return od_errorf(OD_FAILED_PRECONDITION,
                     "'%s' has changed since the lock %s was made: its SHA-256 is %s, not %s. "
                     "Restore it, or tune again",
                     name, self->path, hash, each->hash);
  }
  return OD_OK;
}

static void observe(void *untyped, const od_observed_call *const *calls, int64_t count) {
  recorder_add(((lock_hooks *)untyped)->recorder, calls, count);
}

static od_status read_lock(lock_hooks *self, const char *path) {
  arena *memory = &self->memory;
  char text[DEVICE_TEXT_SIZE];
  OD_TRY(od_status_prefix(lock_file_read(memory, path, &self->lock), "the lock"));
  self->path = arena_format(memory, "%s", path);
  self->processor = arena_format(memory, "%s", describe_device(NULL, text));
  self->mismatches = ARENA_NEW(memory, const char *, self->lock.device_count);
  if (!self->path || !self->processor || !self->mismatches) return od_out_of_memory();
  for (int64_t i = 0; i < self->lock.device_count; i++) {
    self->mismatches[i] =
        arena_format(memory,
                     "the lock %s was measured on another kind of %s, %s. Its hashes and "
                     "exclusions hold here, but its choices do not",
                     path, self->lock.devices[i].kind, self->lock.devices[i].description);
    if (!self->mismatches[i]) return od_out_of_memory();
  }
  return rule_table_build(memory, self->lock.rules, self->lock.rule_count, &self->rules);
}

// core/loader/hooks.h has the contract.
OD_EXPORT od_status od_lock_open(const char *lock_path, const char *record_path,
                                 od_dispatch_hooks *out_hooks);

od_status od_lock_open(const char *lock_path, const char *record_path,
                       od_dispatch_hooks *out_hooks) {
  lock_hooks *self = calloc(1, sizeof *self);
  if (!self) return od_out_of_memory();
  od_status status = *lock_path ? read_lock(self, lock_path) : OD_OK;
  if (!status && *record_path) status = recorder_open(record_path, &self->recorder);
  if (status) {
    release(self);
    return status;
  }
  *out_hooks = (od_dispatch_hooks){.struct_size = sizeof *out_hooks,
                                   .user_data = self,
                                   .release = release,
                                   .observe = self->recorder ? observe : NULL};
  if (*lock_path) {
    out_hooks->find_rules = find_rules;
    out_hooks->describe_mismatch = describe_mismatch;
    out_hooks->chosen_plugin = chosen_plugin;
    out_hooks->admit_plugin = admit_plugin;
  }
  return OD_OK;
}
