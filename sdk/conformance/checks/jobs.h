// What a child does for each kind of job. A failure ends the process.
#ifndef SDK_CONFORMANCE_CHECKS_JOBS_H_
#define SDK_CONFORMANCE_CHECKS_JOBS_H_

#include "sdk/conformance/job.h"
#include "sdk/conformance/settings.h"

enum { MAX_LISTED = 1 << 14 };

// For reports, so long text is cut short.
typedef struct listed_entry {
  char op[128];
  char device[64];
  char constraints[256];
  char label[64];
  char cpu_features[128];
  int32_t priority;
} listed_entry;

// What the plugin registers, as the survey leaves it for the supervisor.
typedef struct inventory {
  char name[128];
  char version[64];
  int32_t entry_count;
  int32_t op_count;
  int32_t device_count;
  listed_entry entries[MAX_LISTED];
  struct {
    char name[128];
    bool has_kernel;
  } ops[MAX_LISTED];
  struct {
    char kind[64];
    char description[128];
    bool is_broken;  // The supervisor sets it.
  } devices[MAX_LISTED];
} inventory;

void check_load(const settings *given);
void survey(const settings *given, inventory *out);
void check_exports(const settings *given);
void check_manifest(const settings *given);
void check_entry(const settings *given);
void check_structs(const settings *given);
void check_reload(const settings *given);
void check_init_failures(const settings *given);
void check_examples(const settings *given);
void check_device(const settings *given);

// Also does JOB_OP and JOB_SIMULATED.
void check_kernel(const settings *given);

// Ends the job of a kernel whose device has failed, which would only get the blame for that.
void require_sound_device(const inventory *listed);

#endif  // SDK_CONFORMANCE_CHECKS_JOBS_H_
