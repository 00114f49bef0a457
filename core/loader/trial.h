// The trial: starts and stops a plugin in another process, where a crash, an exit or a hang harms
// nobody.
#ifndef CORE_LOADER_TRIAL_H_
#define CORE_LOADER_TRIAL_H_

#include "core/loader/identity.h"
#include "core/loader/trial_cache.h"
#include "opdock/status.h"

// The program is run as PROGRAM MILLISECONDS DISABLED_CPU_FEATURES FILE..., and writes a verdict
// to this descriptor.
enum { TRIAL_VERDICT_DESCRIPTOR = 3 };

typedef struct verdict {
  od_code code;
  char cause[2044];
  // Empty unless the plugin started in full and the list is complete. Only then is a pass kept.
  trial_file_list files;
} verdict;

typedef struct trial {
  const char *path;
  file_identity identity;
  const char *provider;  // The plugin that reads the file, or null.
  file_identity provider_identity;
  const char *disabled_cpu_features;
  int64_t timeout_ms;
} trial;

// Success if the plugin is safe to start here. An error gives the cause, without the path. It is
// RESOURCE_EXHAUSTED only if this process lacked something. If the trial itself ran out of time or
// resources, `*out_is_temporary` is set.
OD_MUST_USE od_status trial_run(const trial *self, bool *out_is_temporary);

#endif  // CORE_LOADER_TRIAL_H_
