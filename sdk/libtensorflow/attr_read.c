#include "sdk/libtensorflow/attr_read.h"

#include "sdk/model/attr_export.h"

static const struct {
  TF_AttrType type;
  const char *single;
  const char *list;
} kinds[] = {[0] = {TF_ATTR_STRING, "nothing", "list"},
             [OD_ATTR_STRING] = {TF_ATTR_STRING, "string", "list(string)"},
             [OD_ATTR_INT] = {TF_ATTR_INT, "int", "list(int)"},
             [OD_ATTR_FLOAT] = {TF_ATTR_FLOAT, "float", "list(float)"},
             [OD_ATTR_BOOL] = {TF_ATTR_BOOL, "bool", "list(bool)"},
             [OD_ATTR_TYPE] = {TF_ATTR_TYPE, "type", "list(type)"},
             [OD_ATTR_SHAPE] = {TF_ATTR_SHAPE, "shape", "list(shape)"},
             [OD_ATTR_TENSOR] = {TF_ATTR_TENSOR, "tensor", "list(tensor)"},
             [OD_ATTR_FUNCTION] = {TF_ATTR_FUNC, "func", "list(func)"}};

const char *attr_kind_text(od_attr_kind kind) {
  return kind & OD_ATTR_LIST ? kinds[kind & ~OD_ATTR_LIST].list : kinds[kind].single;
}

TF_AttrType attr_type_of(od_attr_kind kind) { return kinds[kind & ~OD_ATTR_LIST].type; }

TF_AttrMetadata attr_metadata(const od_attr *attr, const od_schema *schema) {
  const bool is_list = attr->kind & OD_ATTR_LIST;
  const int64_t count = is_list ? attr->count : 1;
  const od_attr_schema *declared = schema && !count ? find_attr_schema(schema, attr->name) : NULL;
  const od_attr_kind kind = (declared ? declared->kind : attr->kind) & ~OD_ATTR_LIST;
  TF_AttrMetadata metadata = {is_list, is_list ? count : -1,
                              attr_placeholder(attr) ? TF_ATTR_PLACEHOLDER : attr_type_of(kind),
                              -1};
  if (!is_list && kind == OD_ATTR_SHAPE) metadata.total_size = attr->value.shape.rank;
  if (!is_list && kind == OD_ATTR_STRING) metadata.total_size = (int64_t)attr->value.string.size;
  if (!is_list || (kind != OD_ATTR_STRING && kind != OD_ATTR_SHAPE)) return metadata;
  metadata.total_size = 0;
  for (int64_t i = 0; i < count; i++) {
    const int64_t size =
        kind == OD_ATTR_STRING ? (int64_t)attr->value.strings[i].size : attr->value.shapes[i].rank;
    if (size > 0) metadata.total_size += size;
  }
  return metadata;
}

od_status attr_items(const od_attr *attr, od_attr_kind kind, int room, const void **out_items,
                     int *out_count) {
  const bool is_list = attr->kind & OD_ATTR_LIST;
  const int64_t count = is_list ? attr->count : 1;
  *out_items = is_list ? attr->value.items : (const void *)&attr->value;
  *out_count = count < room ? (int)count : room;
  if (attr->kind == kind || (!count && kind & OD_ATTR_LIST)) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT, "attribute '%s' is of kind %s, not %s", attr->name,
                   attr_kind_text(attr->kind), attr_kind_text(kind));
}

od_status attr_read_numbers(const od_attr *attr, od_attr_kind kind, void *values, int room) {
  const void *items;
  int count;
  OD_TRY(attr_items(attr, kind, room, &items, &count));
  kind &= ~OD_ATTR_LIST;
  for (int i = 0; i < count; i++) {
    if (kind == OD_ATTR_INT) ((int64_t *)values)[i] = ((const int64_t *)items)[i];
    if (kind == OD_ATTR_FLOAT) ((float *)values)[i] = (float)((const double *)items)[i];
    if (kind == OD_ATTR_BOOL) ((uint8_t *)values)[i] = ((const uint8_t *)items)[i];
    if (kind == OD_ATTR_TYPE) ((od_dtype *)values)[i] = ((const od_dtype *)items)[i];
  }
  return OD_OK;
}

od_status attr_read_string(const od_attr *attr, void *value, size_t room) {
  const void *items;
  int count;
  OD_TRY(attr_items(attr, OD_ATTR_STRING, 1, &items, &count));
  const od_string string = attr->value.string;
  if (room && string.size) memcpy(value, string.data, string.size < room ? string.size : room);
  return OD_OK;
}

od_status attr_read_strings(const od_attr *attr, void **values, size_t *lengths, int room,
                            void *storage, size_t storage_bytes) {
  const void *items;
  int count;
  OD_TRY(attr_items(attr, OD_ATTR_STRING | OD_ATTR_LIST, room, &items, &count));
  size_t used = 0;
  for (int i = 0; i < count; i++) {
    const od_string string = attr->value.strings[i];
    if (string.size > storage_bytes - used) {
      return od_errorf(OD_INVALID_ARGUMENT,
                       "the strings of attribute '%s' need more than %zu bytes", attr->name,
                       storage_bytes);
    }
    values[i] = used ? (char *)storage + used : storage;
    lengths[i] = string.size;
    if (string.size) memcpy(values[i], string.data, string.size);
    used += string.size;
  }
  return OD_OK;
}

od_status attr_read_tensors(const od_attr *attr, od_attr_kind kind, TF_Tensor **values, int room) {
  const void *items;
  int count;
  OD_TRY(attr_items(attr, kind, room, &items, &count));
  for (int i = 0; i < count; i++) {
    od_status status =
        tensor_from_core(((const od_tensor *const *)items)[i], SHARE_NEVER, &values[i]);
    if (!status) continue;
    while (i--) {
      TF_DeleteTensor(values[i]);
      values[i] = NULL;
    }
    return status;
  }
  return OD_OK;
}
