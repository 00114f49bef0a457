// The plugin under test, loaded by the runner itself so that each of its entries can be tried
// alone.
#ifndef SDK_CONFORMANCE_HOST_SUBJECT_H_
#define SDK_CONFORMANCE_HOST_SUBJECT_H_

#include "opdock/device.h"
#include "sdk/conformance/settings.h"

// One successful `init`, and copies of what it registered. No string in them is null, and ops and
// entries are sorted.
typedef struct subject {
  void *library;
  od_plugin plugin;
  bool is_started;
  void *state;
  struct subject *provider;  // For a provided file: the `init` that comes before the file's own.
  od_op_def *ops;
  int32_t op_count;
  od_kernel_def *entries;
  int32_t entry_count;
  od_device_def *devices;
  int32_t device_count;
  char **strings;
  int32_t string_count;
} subject;

// Maps the plugin. A failure ends the job.
od_plugin_entry_fn subject_map(const settings *given, void **out_library);

// Maps it and runs `init`. `self` needs subject_close even if that fails.
od_status subject_open(const settings *given, subject *self);

// Releases what was registered, shuts the plugin down, and unmaps it if it allows that.
void subject_close(subject *self);

// Runs `body`, which calls the plugin, inside the plugin's guard, as the core would. An exception
// from a plugin that has no guard ends the process, and so fails the check as a crash. A changed
// floating-point mode fails the job too.
od_status subject_call(od_status (*body)(void *argument), void *argument);

// The same for a callback that cannot fail, and may be null. An exception fails the check.
void subject_clean_up(void (*callback)(void *argument), void *argument);

// The guard of the plugin under test; or null.
od_guard_fn subject_guard(void);

// A digest of the plugin's globals.
uint64_t subject_digest_globals(void);

// The registrar's functions, for the host table.
od_status subject_register_op(od_registrar *registrar, const od_op_def *def);
od_status subject_register_kernel(od_registrar *registrar, const od_kernel_def *def);
od_status subject_register_device(od_registrar *registrar, const od_device_def *def);

#endif  // SDK_CONFORMANCE_HOST_SUBJECT_H_
