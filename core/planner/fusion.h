// The view of a plan that a row's `fuse` is handed, and the making of the groups that it claims.
#ifndef CORE_PLANNER_FUSION_H_
#define CORE_PLANNER_FUSION_H_

#include "core/op/node_view.h"
#include "core/planner/draft.h"
#include "opdock/fusion.h"

// What the pass knows of a step.
typedef struct fusion_site {
  node_view view;  // First, since it is what a plugin holds. Made anew for each callback.
  int64_t view_round;
  draft_step *step;
  draft_block *block;  // Null unless its own nature lets it be claimed.
  int64_t position;    // Among the plan's steps; once it is claimed, its group's.
  bool is_ranked;
  const kernel_entry *entry;  // The first that fits; or null.
  od_stream *stream;          // Where that would run.
  draft_step *group;          // Null until it is claimed.
  int64_t member_round;       // The callback whose group lists it.
  struct fusion_site *next_viewed;
} fusion_site;

typedef struct fusion_tensor {
  fusion_site *producer;  // Null unless a kernel makes it.
  fusion_site **readers;  // Null for a fetch.
  int64_t reader_count;
} fusion_tensor;

typedef struct fusion_pass {
  od_fusion visible;
  draft *draft;
  arena temporary;
  fusion_site *sites;      // By position.
  fusion_tensor *tensors;  // By slot.
  int64_t round;           // Counts the callbacks.
  fusion_site *anchor;
  fusion_site *viewed;   // In this round; a list.
  kernel *group_kernel;  // Of the group that was claimed in this round; or null.
  od_status failure;     // Of a function that cannot return one.
} fusion_pass;

// Null, and then the callback fails, unless the node is one of this callback's view.
fusion_site *fusion_site_of(fusion_pass *self, const od_node *node);

// Entries of the host table.
od_tensor_id host_fusion_input(od_fusion *visible, od_node *node, int64_t index);
od_tensor_id host_fusion_output(od_fusion *visible, od_node *node, int64_t index);
od_node *host_fusion_producer(od_fusion *visible, od_tensor_id tensor);
int64_t host_fusion_reader_count(od_fusion *visible, od_tensor_id tensor);
od_node *host_fusion_reader(od_fusion *visible, od_tensor_id tensor, int64_t index);
od_status host_fusion_claim(od_fusion *visible, const od_group *given);

#endif  // CORE_PLANNER_FUSION_H_
