// Converts attributes from the form that frameworks pass: integers, floats or strings, single or in
// a list. Bools, dtypes and the sizes of a shape are all passed as integers.
#ifndef SDK_FRAMEWORKS_COMMON_ATTRS_H_
#define SDK_FRAMEWORKS_COMMON_ATTRS_H_

#include "opdock/inspect.h"
#include "sdk/common/arena.h"
#include "sdk/common/attr_encoding.h"
#include "sdk/frameworks/common/dtype_map.h"

typedef struct attr_items {
  int64_t count;
  union {
    void *any;
    int64_t *integers;
    double *reals;
    od_string *strings;
  };
} attr_items;

static inline od_attr_kind attr_item_kind(od_attr_kind kind) { return kind & ~OD_ATTR_LIST; }

static inline bool attr_is_sequence(od_attr_kind kind) {
  return kind & OD_ATTR_LIST || kind == OD_ATTR_SHAPE;
}

// Makes room for the items of an attribute of this kind.
static inline od_status attr_items_reserve(arena *memory, od_attr_kind kind, int64_t count,
                                           attr_items *out_items) {
  const size_t bytes = attr_item_kind(kind) == OD_ATTR_STRING ? sizeof(od_string) : sizeof(int64_t);
  *out_items = (attr_items){.count = count, .any = arena_array(memory, count, bytes)};
  return out_items->any ? OD_OK : od_out_of_memory();
}

// The attribute borrows the items, and may overwrite them. Pass null for `dtypes` if the framework
// numbers its dtypes as opdock does.
OD_MUST_USE od_status attr_from_items(const od_attr_schema *schema, attr_items items,
                                      const dtype_code *dtypes, od_attr *out_attr);

#endif  // SDK_FRAMEWORKS_COMMON_ATTRS_H_
