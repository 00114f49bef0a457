// What the dispatch hooks need of a fused step: its members, and the shapes at which it yields.
#ifndef CORE_PLANNER_GROUP_HOOKS_H_
#define CORE_PLANNER_GROUP_HOOKS_H_

#include "core/planner/draft.h"

// For a step that has blocks, once its members have their kernels.
OD_MUST_USE od_status connect_group_to_hooks(draft *self, draft_step *group);

#endif  // CORE_PLANNER_GROUP_HOOKS_H_
