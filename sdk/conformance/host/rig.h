// The contexts in which one entry of the plugin, or one shape function, is tried.
#ifndef SDK_CONFORMANCE_HOST_RIG_H_
#define SDK_CONFORMANCE_HOST_RIG_H_

#include "opdock/opdock.h"
#include "opdock/sdk/cases.h"
#include "sdk/conformance/host/proxy.h"
#include "sdk/conformance/host/subject.h"

// The labels of the entry under test, and of one that only lets the shape function run.
#define LABEL_SUBJECT "check.subject"
#define LABEL_SHAPES "check.shapes"

enum { MAX_RIG_OPS = 32 };

typedef struct found_ops {
  int count;
  char *names[MAX_RIG_OPS];
  const od_schema *schemas[MAX_RIG_OPS];
} found_ops;

// A copy may stand for another op or stream, until the original is closed.
typedef struct rig {
  const settings *settings;
  subject plugin;
  od_context *context;   // Has the plugins that are discovered, and what rig_find_op has added.
  od_context *standard;  // Has the installation's plugins, and prefers the portable kernels.
  const char *op;
  const od_schema *schema;
  domain domain;
  const od_kernel_def *entry;  // Null if only the shape function is under test.
  od_stream *stream;
  od_context *whole;  // Has loaded the plugin as a host does, and prefers it. See rig_whole_plugin.

  proxied *originals;  // For each op, and then each entry.
  found_ops *found;
} rig;

// A context as a host would make it, with `plugin` before those that the user named. It may be
// null.
od_status open_host_context(const settings *given, const char *plugin, od_context **out_context);

od_context *open_standard_context(const settings *given);

// Sets up what the current job names. Ends the job if that cannot be tried here.
void rig_open(const settings *given, rig *self);

// Sets up enough to make cases for a kernel entry, but not to run them.
void rig_describe(const settings *given, int32_t entry, rig *self);

// A copy of the rig in which cases are of another op.
rig rig_for_op(rig *self, const char *op);

// The plugin's generator for the op; or null.
od_case_fn rig_generator(const rig *self);

// Makes `whole` on first use.
od_context *rig_whole_plugin(rig *self);

void rig_close(rig *self);

// Makes an op ready to be called, with the plugin's definition and entries if it has any. Calls
// must use the schema's name, which differs from `op` if a discovered plugin defines the op too.
od_status rig_find_op(rig *self, const char *op, const od_schema **out_schema);

// Whether a comma-separated list, such as a kernel entry's `host_memory`, has the name.
bool names_include(const char *names, const char *name);

#endif  // SDK_CONFORMANCE_HOST_RIG_H_
