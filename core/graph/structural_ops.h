// The ops that give a graph its structure. They have no kernels: the planner knows them by role.
#ifndef CORE_GRAPH_STRUCTURAL_OPS_H_
#define CORE_GRAPH_STRUCTURAL_OPS_H_

#include "core/registry/registry.h"

OD_MUST_USE od_status register_structural_ops(plugin *core, registry *target);

#endif  // CORE_GRAPH_STRUCTURAL_OPS_H_
