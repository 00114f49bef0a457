// A group of steps while a plugin claims or replaces it.
#ifndef CORE_PLANNER_GROUP_H_
#define CORE_PLANNER_GROUP_H_

#include "core/planner/fusion.h"

typedef struct claim {
  fusion_pass *pass;
  od_group group;
  // The plugin's kernel has not been handed over yet, so a failure must destroy it.
  bool owns_kernel;
  fusion_site **members;  // In the order that they run.
  draft_step *step;
} claim;

// The stages of a claim, in order. The first two check the group and change nothing.
OD_MUST_USE od_status claim_find_members(claim *self);
// Makes the fused step, with room for a second block.
OD_MUST_USE od_status claim_connect(claim *self);
// Puts the fused step in the place of the last member, and the members in its first block.
void claim_move_members(const claim *self);
// Gives the step the group's kernel, as one of the plugin of `claimant`.
OD_MUST_USE od_status claim_make_kernel(claim *self, const kernel_entry *claimant,
                                        od_stream *stream);

// Returns `status`. The plan may be half changed, so any error but UNIMPLEMENTED also fails the
// session, even if the plugin ignores it.
OD_MUST_USE od_status claim_end(const claim *self, od_status status);

// The error for a group that breaks the rules.
__attribute__((returns_nonnull)) OD_MUST_USE od_status misclaimed(const char *flaw);

bool has_value(draft_value *const *values, int64_t count, const draft_value *value);

// Links `inserted` between `previous` and `next`. If it is null, links those two to each other.
void link_around(draft_block *block, draft_step *previous, draft_step *next, draft_step *inserted);

#endif  // CORE_PLANNER_GROUP_H_
