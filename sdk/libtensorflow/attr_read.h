// Copies an attribute out to a program or to a kernel. Each function checks the attribute's kind.
#ifndef SDK_LIBTENSORFLOW_ATTR_READ_H_
#define SDK_LIBTENSORFLOW_ATTR_READ_H_

#include "sdk/libtensorflow/attr_list.h"

// "list(int)" and so on, as TensorFlow writes them.
const char *attr_kind_text(od_attr_kind kind);

// The TF_AttrType of a kind's items.
TF_AttrType attr_type_of(od_attr_kind kind);

// The schema, which may be null, gives the type of an empty list.
TF_AttrMetadata attr_metadata(const od_attr *attr, const od_schema *schema);

// `kind` has OD_ATTR_LIST for a list. Gives the items, and how many of them fit in `room`.
OD_MUST_USE od_status attr_items(const od_attr *attr, od_attr_kind kind, int room,
                                 const void **out_items, int *out_count);

// Copies the items out as int64_t, float, unsigned char or od_dtype.
OD_MUST_USE od_status attr_read_numbers(const od_attr *attr, od_attr_kind kind, void *values,
                                        int room);

// The result has no terminating zero byte.
OD_MUST_USE od_status attr_read_string(const od_attr *attr, void *value, size_t room);

OD_MUST_USE od_status attr_read_strings(const od_attr *attr, void **values, size_t *lengths,
                                        int room, void *storage, size_t storage_bytes);

// Makes a new tensor for each item. On failure it makes none.
OD_MUST_USE od_status attr_read_tensors(const od_attr *attr, od_attr_kind kind, TF_Tensor **values,
                                        int room);

#endif  // SDK_LIBTENSORFLOW_ATTR_READ_H_
