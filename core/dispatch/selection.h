// The state of one selection, shared by select.c and explain.c.
#ifndef CORE_DISPATCH_SELECTION_H_
#define CORE_DISPATCH_SELECTION_H_

#include "core/dispatch/select.h"

// Why an entry was passed over, on one stream.
typedef struct rejection {
  const kernel_entry *entry;
  const od_stream *stream;
  const char *reason;
  struct rejection *earlier;
} rejection;

typedef struct selection {
  dispatcher *dispatcher;
  kernel_request request;
  arena *kernel_memory;  // Null to judge without running Create_fns.
  arena notes;

  pointer_list entries;  // In rank order, the announced ones included.
  uint64_t generation;
  // The real entries in view are those of the plugins that the selection has reached, and of all
  // plugins without a manifest whose plugin_kind is at most `reach`. Past the last kind, all are.
  pointer_list reached_plugins;
  int reach;
  rule_list rules;
  const od_kernel_rule *rule;  // The one that holds for the node; or null.
  rejection *rejections;       // The latest first.

  const kernel_entry *chosen;
  od_stream *chosen_stream;
  kernel *kernel;
} selection;

// Leaves `chosen` null if no entry fits.
OD_MUST_USE od_status selection_run(selection *self);

// Frees what the selection holds, and returns `status`.
od_status selection_end(selection *self, od_status status);

// Replaces `entries` by the op's, as registry_rank_kernels gives them.
OD_MUST_USE od_status read_kernel_entries(dispatcher *source, const op *definition,
                                          bool with_all_announced, pointer_list *entries,
                                          uint64_t *out_generation);

// Appends why the entry does not fit the node, whatever the device; or nothing if it does fit.
OD_MUST_USE od_status selection_append_mismatch(selection *self, const kernel_entry *entry,
                                                text *why);

// Whether the plugin's real entries are in view.
bool selection_has_reached(const selection *self, const plugin *source);

// The error for a selection that chose nothing. It lists every candidate.
__attribute__((returns_nonnull)) OD_MUST_USE od_status selection_error(selection *self);

// The kind of the rule that the choice has followed; or zero.
static inline int32_t selection_rule_kind(const selection *self) {
  const bool follows = self->rule && self->chosen && rule_names(self->rule, self->chosen);
  return follows ? self->rule->kind : 0;
}

static inline bool selection_may_fall_back(const selection *self) {
  return self->request.stream && !(self->request.flags & OD_NO_FALLBACK);
}

static inline const char *device_kind(const od_stream *stream) {
  return stream ? stream->device->kind : OD_DEVICE_CPU;
}

static inline bool entry_serves(const kernel_entry *entry, const od_stream *stream) {
  return strcmp(entry->def.device, device_kind(stream)) == 0 ||
         strcmp(entry->def.device, OD_DEVICE_ANY) == 0;
}

#endif  // CORE_DISPATCH_SELECTION_H_
