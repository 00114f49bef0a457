// Describes calls to the `observe` hook, which sees shapes and never a tensor's data.
#ifndef CORE_DISPATCH_OBSERVE_H_
#define CORE_DISPATCH_OBSERVE_H_

#include "core/dispatch/kernel.h"

// A tensor's id is its index among the group's inputs, or else counts on through the outputs of
// the members.
typedef struct observed_member {
  const bound_node *node;
  const int64_t *input_ids;
} observed_member;

typedef struct observed_group {
  const observed_member *members;
  int64_t member_count;
} observed_group;

// For a call that has succeeded. If memory runs out, the call goes unobserved.
void observe_call(const kernel *self, const od_tensor *const *inputs);

#endif  // CORE_DISPATCH_OBSERVE_H_
