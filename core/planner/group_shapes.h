// The shape function of a group: those of its members, one after another.
#ifndef CORE_PLANNER_GROUP_SHAPES_H_
#define CORE_PLANNER_GROUP_SHAPES_H_

#include "core/planner/draft.h"

// Gives the group's step a node, whose op is named after the members'. The step has its inputs, its
// outputs, and the members as its one block.
OD_MUST_USE od_status group_bind(arena *memory, draft_step *group, owner *claimant);

#endif  // CORE_PLANNER_GROUP_SHAPES_H_
