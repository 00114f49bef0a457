// A context whose rules can be changed from one session to the next, so that any kernel can be
// tried beside any other.
#ifndef SDK_TUNE_LAB_H_
#define SDK_TUNE_LAB_H_

#include "sdk/cli/context_flags.h"
#include "sdk/lock/binding.h"
#include "sdk/lock/rule_table.h"

// The entries of one plugin that a rule can name.
typedef struct kernel_id {
  const char *plugin, *cpu_features;
  int32_t priority;
} kernel_id;

static inline bool is_same_kernel(kernel_id a, kernel_id b) {
  return a.priority == b.priority && strcmp(a.plugin, b.plugin) == 0 &&
         strcmp(a.cpu_features, b.cpu_features) == 0;
}

typedef struct kernel_name {
  char text[160];
} kernel_name;

// "cpu (avx2,fma)".
kernel_name name_of_kernel(kernel_id kernel);

static inline bool device_is_of_kind(const char *device, const char *kind) {
  return strcspn(device, ":") == strlen(kind) && strncmp(device, kind, strlen(kind)) == 0;
}

// It must start as zeros, and needs lab_close even after a failure.
typedef struct lab {
  const cli_options *options;
  od_context *context;
  arena memory;
  keyed_rule *exclusions;
  int64_t exclusion_count;
  arena rule_memory;
  rule_table rules;
  char *last_key;  // Of the call for which the core last asked.
  bool only_wants_key;
  struct mapped_plugin *mapped;  // The latest first.
} lab;

OD_MUST_USE od_status lab_open(const cli_options *options, lab *self);
void lab_close(lab *self);

// No later session, or explanation, chooses it.
OD_MUST_USE od_status lab_exclude(lab *self, const char *op, kernel_id kernel);
bool lab_excludes(const lab *self, const char *op, kernel_id kernel);

// Sets the rules, beside the exclusions, for what is planned from now on.
OD_MUST_USE od_status lab_set_rules(lab *self, const keyed_rule *rules, int64_t count);

// A call, and the kernels that could take it. All of it lives as long as the lab.
typedef struct subject {
  const recorded_call *recorded;
  od_op_call call;
  od_tensor_spec *inputs;
  od_shape *shapes;
  const char *key;        // Null if no rule can name the call.
  kernel_id *candidates;  // In the usual order.
  int64_t candidate_count;
} subject;

// It runs no kernel and no Create_fn, so the candidates are only those that the device may have.
OD_MUST_USE od_status subject_make(lab *self, const char *device, const recorded_call *call,
                                   subject *out);

keyed_rule subject_rule(const subject *self, int32_t kind, kernel_id kernel);

// The kernel that the call gets under `rule`, which may be null. Its plugin is null if there is
// none.
OD_MUST_USE od_status subject_choice(lab *self, const subject *asked, const keyed_rule *rule,
                                     kernel_id *out_kernel);

// The SHA-256 of the plugin as it was mapped; or null.
const char *lab_plugin_hash(const lab *self, const char *plugin);

// The file of the plugin that is in use; or null.
OD_MUST_USE od_status lab_plugin_path(lab *self, const char *plugin, const char **out_path);

#endif  // SDK_TUNE_LAB_H_
