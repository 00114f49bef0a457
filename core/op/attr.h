// Checking, copying, comparing and describing attribute values.
#ifndef CORE_OP_ATTR_H_
#define CORE_OP_ATTR_H_

#include "core/base/arena.h"
#include "core/base/text.h"

#define LABEL_ATTR "_kernel"

static inline bool attr_is_list(od_attr_kind kind) { return kind & OD_ATTR_LIST; }
static inline od_attr_kind attr_item_kind(od_attr_kind kind) { return kind & ~OD_ATTR_LIST; }

// A single value reads as a list of one.
static inline int64_t attr_item_count(const od_attr *attr) {
  return attr_is_list(attr->kind) ? attr->count : 1;
}

static inline const void *attr_items(const od_attr *attr) {
  return attr_is_list(attr->kind) ? attr->value.items : &attr->value;
}

// Zero for a number that names no kind.
size_t attr_item_bytes(od_attr_kind item_kind);

// The kind as a signature writes it, such as "int" or "list(shape)".
const char *attr_kind_name(od_attr_kind kind);

// Null if there is none.
const od_attr *attrs_find(const od_attr *attrs, int64_t count, const char *name);

// Checks that a caller's attributes are well formed, and copies them whole. The arena retains
// their tensors, as constants.
OD_MUST_USE od_status attrs_copy(arena *memory, const od_attr *attrs, int64_t count,
                                 od_attr **out_copies);

// Hashes a caller's attributes into `*hash`. False if they are malformed, or hold tensors or
// functions, which are not worth comparing.
bool attrs_hash(const od_attr *attrs, int64_t count, uint64_t *hash);

// For attributes that attrs_hash accepts. Order matters, and floats are compared by their bits.
bool attrs_equal(const od_attr *a, const od_attr *b, int64_t count);

// Appends text that is the same for two attributes only if their names and values are. The
// attribute comes from attrs_copy. A tensor counts by its elements.
OD_MUST_USE od_status attr_append_key(const od_attr *attr, text *key);

// Whether `value`, an item of the same kind, is among the types or strings of `list`.
bool attr_list_has(const od_attr *list, const void *value);

// Appends the types or strings of `attr`, separated by commas.
void attr_append_items(const od_attr *attr, text *out);

#endif  // CORE_OP_ATTR_H_
