// Which files a context may load, and with what precautions.
#ifndef CORE_LOADER_POLICY_H_
#define CORE_LOADER_POLICY_H_

#include "core/loader/plugin_file.h"

typedef struct policy {
  uint32_t flags;  // The context's.
  int64_t trial_timeout_ms;
  const char *disabled_cpu_features;
  const char **allowed_files;  // Absolute; null if all are allowed.
  int64_t allowed_file_count;
} policy;

// Copies what it needs into `memory`.
OD_MUST_USE od_status policy_from(const od_context_options *options, arena *memory,
                                  policy *out_policy);

// Succeeds if the file, in the state that `identity` describes, may be started in this process. It
// runs the trial if one is needed. The error and `*out_is_temporary` are as for trial_run.
OD_MUST_USE od_status policy_admit(const policy *self, const plugin *source, file_identity identity,
                                   bool *out_is_temporary);

#endif  // CORE_LOADER_POLICY_H_
