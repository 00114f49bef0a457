// Chooses an entry of the factory table for a node, and makes its kernel.
//
// The choice does not depend on which plugins earlier calls happened to load. A selection sees a
// plugin's real entries only at the point where a new context would have loaded that plugin.
#ifndef CORE_DISPATCH_SELECT_H_
#define CORE_DISPATCH_SELECT_H_

#include "core/dispatch/rules.h"

typedef struct kernel_request {
  const bound_node *node;
  od_stream *stream;
  uint32_t flags;  // With OD_NO_FALLBACK, entries for the CPU are not tried for a device.
  // Optional. A kernel that was made for the same node. It is reused if its entry is still the
  // best.
  const kernel *existing;
  uint64_t *out_generation;    // Optional. Of the op's entry, when the choice was made.
  bool is_for_any_alignment;   // Passes over the entries that need alignment.
  const od_kernel_rule *rule;  // Optional. It holds whatever the node's shapes.
  const kernel *failed;        // Optional. Passes over its plugin, and those that it passed over.
} kernel_request;

// Tries the entries for the stream's device in order, loading plugins as they are reached, and then
// those for the CPU. A new kernel lives in `memory`.
OD_MUST_USE od_status select_kernel(dispatcher *source, arena *memory,
                                    const kernel_request *request, kernel **out_kernel);

typedef struct entry_choice {
  const kernel_entry *entry;  // Null if none fits.
  od_stream *stream;          // Where its kernel would run.
  int32_t rule_kind;          // Of the rule that chose it; or zero.
} entry_choice;

// The entry that would be tried first; no Create_fn runs.
OD_MUST_USE od_status select_entry(dispatcher *source, const kernel_request *request,
                                   entry_choice *out_choice);

// ---- explain.c

// Appends an od_kernel_info, in `memory`, for each of the op's kernel entries.
OD_MUST_USE od_status describe_kernels(dispatcher *source, arena *memory, const op *definition,
                                       pointer_list *out_infos);

// The same, with why a selection takes or passes over each. Create_fns run only if the node
// `is_complete`.
OD_MUST_USE od_status explain_kernels(dispatcher *source, arena *memory,
                                      const kernel_request *request, bool is_complete,
                                      pointer_list *out_infos);

#endif  // CORE_DISPATCH_SELECT_H_
