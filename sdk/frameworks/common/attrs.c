#include "sdk/frameworks/common/attrs.h"

#include <inttypes.h>

// Converts bools and dtypes, in place, from 64-bit integers to their own types.
static od_status narrow_items(const od_attr_schema *schema, attr_items items,
                              const dtype_code *dtypes) {
  const od_attr_kind kind = attr_item_kind(schema->kind);
  for (int64_t i = 0; (kind == OD_ATTR_BOOL || kind == OD_ATTR_TYPE) && i < items.count; i++) {
    const int64_t value = items.integers[i];
    if (kind == OD_ATTR_BOOL) {
      ((uint8_t *)items.any)[i] = value != 0;
      continue;
    }
    const od_dtype dtype = dtypes ? dtype_of_code(dtypes, value) : (od_dtype)value;
    if (!od_dtype_bits(dtype) || dtype == OD_STRING) {
      return od_errorf(OD_INVALID_ARGUMENT,
                       "attribute '%s' names the dtype %" PRId64 ", which cannot be passed",
                       schema->name, value);
    }
    memcpy((od_dtype *)items.any + i, &dtype, sizeof dtype);
  }
  return OD_OK;
}

od_status attr_from_items(const od_attr_schema *schema, attr_items items, const dtype_code *dtypes,
                          od_attr *out_attr) {
  *out_attr = od_attr_zero(schema->name, schema->kind);
  OD_TRY(narrow_items(schema, items, dtypes));
  if (schema->kind & OD_ATTR_LIST) {
    out_attr->count = items.count;
    out_attr->value.items = items.any;
  } else if (schema->kind == OD_ATTR_SHAPE) {
    out_attr->value.shape = attr_shape_of(items.count, items.integers);
  } else if (items.count != 1) {
    return od_errorf(OD_INVALID_ARGUMENT, "attribute '%s' takes one value, not %" PRId64,
                     schema->name, items.count);
  } else if (schema->kind == OD_ATTR_STRING) {
    out_attr->value.string = items.strings[0];
  } else {
    memcpy(&out_attr->value, items.any, sizeof(int64_t));
  }
  return OD_OK;
}
