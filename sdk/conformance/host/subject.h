// The plugin under test, loaded by the runner itself so that each of its rows can be tried alone.
#ifndef SDK_CONFORMANCE_HOST_SUBJECT_H_
#define SDK_CONFORMANCE_HOST_SUBJECT_H_

#include "opdock/device.h"
#include "sdk/conformance/settings.h"

// One successful `init`, and copies of what it registered. No string in them is null, and ops and
// rows are sorted.
typedef struct subject {
  void *library;
  od_plugin plugin;
  bool is_started;
  void *state;
  struct subject *provider;  // For a provided file: the `init` that comes before the file's own.
  od_op_def *ops;
  int32_t op_count;
  od_kernel_def *rows;
  int32_t row_count;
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

// A digest of the plugin's globals.
uint64_t subject_digest_globals(void);

// The registrar's functions, for the host table.
od_status subject_register_op(od_registrar *registrar, const od_op_def *def);
od_status subject_register_kernel(od_registrar *registrar, const od_kernel_def *def);
od_status subject_register_device(od_registrar *registrar, const od_device_def *def);

#endif  // SDK_CONFORMANCE_HOST_SUBJECT_H_
