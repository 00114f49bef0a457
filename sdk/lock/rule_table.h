// Rules, arranged as the hook `find_rules` gives them.
#ifndef SDK_LOCK_RULE_TABLE_H_
#define SDK_LOCK_RULE_TABLE_H_

#include "opdock/hooks.h"
#include "sdk/common/arena.h"

typedef struct keyed_rule {
  const char *op;
  const char *key;  // As call_key gives it. For an exclusion, the op's name.
  od_kernel_rule rule;
} keyed_rule;

// All zeros is empty.
typedef struct rule_table {
  struct rule_run *runs;
  int64_t run_count;
} rule_table;

// The table borrows the rules.
OD_MUST_USE od_status rule_table_build(arena *memory, const keyed_rule *rules, int64_t count,
                                       rule_table *out);

// Without `with_choices`, it gives only the op's exclusions.
void rule_table_find(const rule_table *self, const od_op_call *call, bool with_choices,
                     const od_kernel_rule *const **out_rules, int64_t *out_count);

#endif  // SDK_LOCK_RULE_TABLE_H_
