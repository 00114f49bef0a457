// The shape function of a fused step, which runs those of its members in order.
#ifndef CORE_PLANNER_GROUP_SHAPES_H_
#define CORE_PLANNER_GROUP_SHAPES_H_

#include "core/planner/draft.h"

// Gives a fused step its node, whose op is named after the members' ops. The step must already have
// its inputs, its outputs, and the members as its one block.
OD_MUST_USE od_status group_bind(arena *memory, draft_step *group, owner *claimant);

#endif  // CORE_PLANNER_GROUP_SHAPES_H_
