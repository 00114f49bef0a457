// The shape function of a group: those of its members, one after another.
#ifndef CORE_SESSION_GROUP_SHAPES_H_
#define CORE_SESSION_GROUP_SHAPES_H_

#include "core/session/plan.h"

// Gives the group's step a node, whose op is named after the members'. The step has its inputs, its
// outputs, and the members as its one block.
OD_MUST_USE od_status group_bind(arena *memory, plan_step *group, plugin *owner);

#endif  // CORE_SESSION_GROUP_SHAPES_H_
