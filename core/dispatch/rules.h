// The rules that a context's hooks give for a node. opdock/hooks.h says what they mean.
#ifndef CORE_DISPATCH_RULES_H_
#define CORE_DISPATCH_RULES_H_

#include "core/dispatch/kernel.h"

typedef struct rule_list {
  const od_kernel_rule *const *items;
  int64_t count;
} rule_list;

// Fails if a rule chooses a plugin that cannot be loaded.
OD_MUST_USE od_status rules_find(dispatcher *source, const bound_node *node, od_stream *stream,
                                 rule_list *out_rules);

bool rule_names(const od_kernel_rule *rule, const kernel_entry *entry);

// Whether the rule chooses a kernel for shapes that the node's calls may have.
bool rule_may_hold(const od_kernel_rule *rule, const bound_node *node);

bool node_has_known_shapes(const bound_node *node);

// As od_context_load_locked_plugins.
OD_MUST_USE od_status rules_load_plugins(dispatcher *source);

#endif  // CORE_DISPATCH_RULES_H_
