// The combinations of dtypes that a kernel entry takes.
#ifndef SDK_CONFORMANCE_CASES_COMBINATIONS_H_
#define SDK_CONFORMANCE_CASES_COMBINATIONS_H_

#include "sdk/conformance/host/rig.h"

enum { MAX_TYPE_ATTRS = 16 };

// The first attribute is the main one, whose dtype results are reported by.
typedef struct combinations {
  int attr_count;
  const od_attr_schema *attrs[MAX_TYPE_ATTRS];
  od_dtype options[MAX_TYPE_ATTRS][OD_DTYPE_END];
  int option_counts[MAX_TYPE_ATTRS];
  od_dtype fixed;     // Stands for the main dtype, if no attribute is for more than indices.
  int32_t per_dtype;  // This many combinations in succession share a main dtype.
  int32_t count;
} combinations;

typedef struct combination {
  const combinations *all;
  od_dtype main;
  od_dtype dtypes[MAX_TYPE_ATTRS];
} combination;

// Whether the signature lets a type attribute be this dtype.
bool attr_allows(const od_attr_schema *attr, od_dtype dtype);

void combinations_of(const rig *setup, combinations *out);
combination combination_at(const combinations *all, int32_t index);

// Unknown if there is no such type attribute.
od_dtype combination_dtype(const combination *self, const char *attr);

#endif  // SDK_CONFORMANCE_CASES_COMBINATIONS_H_
