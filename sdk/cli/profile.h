// What happened during one run, kept to be printed once it is over.
#ifndef SDK_CLI_PROFILE_H_
#define SDK_CLI_PROFILE_H_

#include "opdock/session.h"

// It starts as zeros, and must not outlive the session that it observes.
typedef struct run_profile {
  od_trace_event *events;
  size_t count;
  size_t capacity;
  bool out_of_memory;
} run_profile;

// The `observe` of od_run_options, whose user data is the profile.
void profile_observe(void *user_data, const od_trace_event *event);

// A row for each event, with the plugin and variant that served it.
od_status profile_print_table(const run_profile *profile, FILE *out);

// The JSON form of Chrome's trace format, with a track for each device and one for copies.
od_status profile_write_trace(const run_profile *profile, FILE *out);

void profile_free(run_profile *profile);

#endif  // SDK_CLI_PROFILE_H_
