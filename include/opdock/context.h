// For hosts: a context holds the plugins, the factory table, the devices and the threads. There is
// no process-wide state, so several can coexist. Every function here is thread-safe.
#ifndef OPDOCK_CONTEXT_H_
#define OPDOCK_CONTEXT_H_

#include "opdock/abi.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct od_context od_context;

enum {
  OD_CONTEXT_NO_DISCOVERY = 1  // Use `plugin_paths` alone: no environment, no standard folders.
};

// All zeros, apart from the size, gives the defaults.
typedef struct od_context_options {
  uint32_t struct_size;
  uint32_t flags;
  // Searched first. A file is loaded at once, and its failure is the context's; a folder is
  // searched like the standard ones.
  const char *const *plugin_paths;
  int64_t plugin_path_count;
  int64_t thread_count;  // The caller's included. Zero for as many as the process may use.
  // A plugin, by name, whose kernels come before all others, whatever their priority.
  const char *preferred_plugin;
  const char *disabled_cpu_features;  // Treated as absent: "avx512f,avx2".
} od_context_options;

// The release of the library, such as "1.0.0", in static storage.
OD_EXPORT const char *od_version(void);

// Reads the manifests of the plugins that it discovers, and maps each only when something needs
// it. `options` may be null.
OD_EXPORT OD_MUST_USE od_status od_context_create(const od_context_options *options,
                                                  od_context **out_context);

// Call it once, when no call that was given the context is running. Prepared ops, graphs, sessions
// and tensors stay valid, and keep what they need alive. Accepts null.
OD_EXPORT void od_context_release(od_context *context);

// Loads one file now. Ops that are already prepared, and sessions, keep the kernels they have.
OD_EXPORT OD_MUST_USE od_status od_context_load_plugin(od_context *context, const char *path);

// Add to the tables directly, as the plugin "host".
OD_EXPORT OD_MUST_USE od_status od_context_register_op(od_context *context, const od_op_def *def);
OD_EXPORT OD_MUST_USE od_status od_context_register_kernel(od_context *context,
                                                           const od_kernel_def *def);
OD_EXPORT OD_MUST_USE od_status od_context_register_device(od_context *context,
                                                           const od_device_def *def);

#ifdef __cplusplus
}
#endif
#endif  // OPDOCK_CONTEXT_H_
