// The kernels that sessions with OD_SESSION_SHARE_STATE keep in their store.
#ifndef CORE_PLANNER_SHARED_STATE_H_
#define CORE_PLANNER_SHARED_STATE_H_

#include "core/dispatch/select.h"
#include "core/planner/draft.h"

// Gives a kernel for the step that has the state which the store keeps for its node. It gives null
// if the step's kernel has no state, or can be made only for this session's shapes and constants.
OD_MUST_USE od_status find_shared_kernel(draft *self, const draft_step *step,
                                         const kernel_request *request, kernel **out_kernel);

#endif  // CORE_PLANNER_SHARED_STATE_H_
