// The fusion pass, which runs twice. First an op's `rewrite` callback gets a view of the draft, and
// may replace a group of steps. Then a kernel entry's `fuse` callback may claim one.
#ifndef CORE_PLANNER_FUSION_H_
#define CORE_PLANNER_FUSION_H_

#include "core/op/node_view.h"
#include "core/planner/draft.h"
#include "opdock/fusion.h"

// What the pass knows of a step.
typedef struct fusion_site {
  // It comes first, since the plugin's od_node points to it. It is made anew for each callback.
  node_view view;
  int64_t view_round;
  draft_step *step;
  draft_block *block;  // Null if the step can never be part of a group.
  int64_t position;    // Its index among the steps. Once it is claimed, the index of its group.
  // How many earlier steps may write a tensor. A group moves its members, so they must have the
  // same.
  int64_t writes_before;
  bool is_ranked;
  int32_t rule_kind;
  const kernel_entry *entry;  // The first kernel entry that fits; or null.
  od_stream *stream;          // Where that entry's kernel would run.
  draft_step *group;          // Null until it is claimed.
  int64_t member_round;       // The round in which a claimed group listed it.
  struct fusion_site *next_viewed;
  // For the last member of a replacement that needs no guard: the steps that take its place.
  draft_block replacement;
} fusion_site;

typedef struct fusion_tensor {
  fusion_site *producer;  // Null unless a kernel makes it.
  fusion_site **readers;  // A null reader stands for a fetch.
  int64_t reader_count;
} fusion_tensor;

typedef struct fusion_pass {
  od_fusion visible;
  draft *draft;
  const pointer_list *steps;  // The draft's, or those that `guard` adds.
  draft_step *guard;          // Null unless the pass is over one guarded replacement.
  bool is_rewriting;
  arena temporary;
  fusion_site *sites;      // By position.
  fusion_tensor *tensors;  // By slot, for the values that there were when the pass began.
  int64_t tensor_count;
  int64_t round;  // A round is one call of a callback.
  fusion_site *anchor;
  owner *callee;
  draft_block added;         // The steps that a `rewrite` callback has added in this round.
  int64_t first_added_slot;  // Of the values that it has added.
  fusion_site *viewed;       // The list of sites that the callback has seen in this round.
  kernel *group_kernel;      // Of the group that was claimed in this round; or null.
  od_status failure;         // The first error from a host function that has no way to return it.
} fusion_pass;

// The site of a node in this callback's view. For any other node it gives null, and makes the
// callback fail.
fusion_site *fusion_site_of(fusion_pass *self, const od_node *node);

// Finds the kernel entry that would run the step, and says whether there is one.
bool fusion_rank(fusion_pass *self, fusion_site *site);

// Whether a kernel of `claimant`, on `stream`, may do the work of a step that has been ranked.
bool fusion_yields_to(const fusion_site *site, const kernel_entry *claimant,
                      const od_stream *stream);

// Gives the values that replacements added the slots just before their results. A step's outputs
// then follow its inputs again, and a routine's slots include all of its values.
void renumber_added_values(draft *self);

// Entries of the host table.
od_tensor_id host_fusion_input(od_fusion *visible, od_node *node, int64_t index);
od_tensor_id host_fusion_output(od_fusion *visible, od_node *node, int64_t index);
od_node *host_fusion_producer(od_fusion *visible, od_tensor_id tensor);
int64_t host_fusion_reader_count(od_fusion *visible, od_tensor_id tensor);
od_node *host_fusion_reader(od_fusion *visible, od_tensor_id tensor, int64_t index);
od_status host_fusion_claim(od_fusion *visible, const od_group *given);
od_status host_fusion_add(od_fusion *visible, const char *op_name, const od_attr *attrs,
                          int64_t attr_count, const od_tensor_id *inputs, int64_t input_count,
                          od_tensor_id *out_tensor);
od_status host_fusion_replace(od_fusion *visible, od_node *const *nodes, int64_t node_count,
                              od_tensor_id principal, uint32_t flags);

#endif  // CORE_PLANNER_FUSION_H_
