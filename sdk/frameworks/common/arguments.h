// Finds which of a signature's arguments each tensor of a flattened call belongs to.
#ifndef SDK_FRAMEWORKS_COMMON_ARGUMENTS_H_
#define SDK_FRAMEWORKS_COMMON_ARGUMENTS_H_

#include "opdock/inspect.h"

typedef struct flat_call {
  const od_schema *schema;
  const od_attr *attrs;
  int64_t attr_count;
  int64_t input_count;
} flat_call;

// The attribute that holds the length or the dtypes of a list of tensors. Null for one tensor.
const od_attr_schema *length_attr_of(const od_schema *schema, const od_arg_schema *arg);

// Lists whose length no attribute gives share the inputs that are left over, as in the core. It is
// null past the last input.
const od_arg_schema *argument_at(const flat_call *call, int64_t index);

static inline bool is_mutable_at(const flat_call *call, int64_t index) {
  const od_arg_schema *arg = argument_at(call, index);
  return arg && arg->flags & OD_ARG_MUTABLE;
}

#endif  // SDK_FRAMEWORKS_COMMON_ARGUMENTS_H_
