// Chooses a row of the factory table for a node, and says why the others were passed over.
#ifndef CORE_DISPATCH_SELECT_H_
#define CORE_DISPATCH_SELECT_H_

#include "core/dispatch/kernel.h"

// Tries the rows for the stream's device in order, loading plugins as they are reached, and then,
// unless `flags` has OD_NO_FALLBACK, those for the CPU. The kernel lives in `memory`.
OD_MUST_USE od_status select_kernel(od_context *context, arena *memory, const bound_node *bound,
                                    od_stream *stream, uint32_t flags, kernel **out_kernel);

// The row that would be tried first, or null if none fits; no Create_fn runs. `*stream` becomes
// null if that row is a fallback.
OD_MUST_USE od_status select_row(od_context *context, const bound_node *bound, uint32_t flags,
                                 od_stream **stream, const kernel_row **out_row);

// Appends an od_kernel_info, in `memory`, for each of the op's rows.
OD_MUST_USE od_status describe_rows(od_context *context, arena *memory, const op *definition,
                                    pointer_list *out_infos);

// The same, with the verdicts of a selection. Create_fns run only if the node `is_complete`.
OD_MUST_USE od_status explain_rows(od_context *context, arena *memory, const bound_node *bound,
                                   bool is_complete, od_stream *stream, uint32_t flags,
                                   pointer_list *out_infos);

#endif  // CORE_DISPATCH_SELECT_H_
