// A kernel may pass its check, and still crash, hang or fail while it is timed. So the work runs in
// a child process, which starts again with that kernel counted as failed.
#ifndef SDK_TUNE_MISHAPS_H_
#define SDK_TUNE_MISHAPS_H_

#include "sdk/tune/lab.h"

typedef struct mishap {
  char op[128], plugin[128], cpu_features[256];
  int32_t priority;
  char call[1024];  // The start of its text.
  char reason[512];
} mishap;

// Gives the exit code of the last attempt.
int mishaps_supervise(od_status (*work)(const cli_options *options), const cli_options *options);

// Those of the earlier attempts.
const mishap *mishaps_so_far(int64_t *out_count);

mishap mishap_for(const subject *asked, kernel_id kernel);

// Until the next call, whatever goes wrong is that kernel's fault, or nobody's for null.
void mishaps_suspect(const mishap *suspect);

#endif  // SDK_TUNE_MISHAPS_H_
