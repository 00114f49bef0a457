// Starts and stops a plugin in another process, where a crash, an exit or a hang harms nobody.
#ifndef CORE_LOADER_TRIAL_H_
#define CORE_LOADER_TRIAL_H_

#include "core/loader/identity.h"
#include "core/loader/verdicts.h"

// The program is run as PROGRAM MILLISECONDS DISABLED_CPU_FEATURES FILE..., and writes the verdict
// to this descriptor.
enum { TRIAL_VERDICT_DESCRIPTOR = 3 };

typedef struct trial {
  const char *path;
  file_identity identity;
  const char *provider;  // The plugin that reads the file, or null.
  file_identity provider_identity;
  const char *disabled_cpu_features;
  int64_t timeout_ms;
  bool retries_refusal;
} trial;

// Success if the plugin is safe to start here. An error is the cause alone.
OD_MUST_USE od_status trial_pass(const trial *self, bool *out_was_remembered);

#endif  // CORE_LOADER_TRIAL_H_
