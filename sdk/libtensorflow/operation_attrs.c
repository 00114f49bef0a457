// Reading an operation's attributes.
#include "opdock/sdk/proto_fields.h"
#include "sdk/libtensorflow/attr_read.h"
#include "sdk/libtensorflow/buffer.h"
#include "sdk/libtensorflow/graph.h"
#include "sdk/model/attr_export.h"

// Returns null and sets the status if there is no such attribute. Each of TensorFlow's getters has
// its own code for that.
static const od_attr *lookup(const TF_Operation *oper, const char *name, od_code if_missing,
                             TF_Status *status) {
  const od_attr *attr = find_attr(oper->attrs, oper->attr_count, name);
  report(status, attr ? OD_OK
                      : od_errorf(if_missing, "node '%s' has no attribute '%s'",
                                  od_operation_name(oper->core), name));
  return attr;
}

TF_API TF_AttrMetadata TF_OperationGetAttrMetadata(TF_Operation *oper, const char *name,
                                                   TF_Status *status) {
  const od_attr *attr = lookup(oper, name, OD_INVALID_ARGUMENT, status);
  return attr ? attr_metadata(attr, oper->schema) : (TF_AttrMetadata){0};
}

// In TensorFlow a list of another kind reads as an empty one.
static const od_attr *lookup_list(const TF_Operation *oper, const char *name, od_attr_kind kind,
                                  TF_Status *status) {
  const od_attr *attr = lookup(oper, name, OD_INVALID_ARGUMENT, status);
  return attr && attr->kind & OD_ATTR_LIST && attr->kind != (kind | OD_ATTR_LIST) ? NULL : attr;
}

#define DEFINE_GETTERS(single_getter, list_getter, type, kind)                            \
  TF_API void single_getter(TF_Operation *oper, const char *name, type *value,            \
                            TF_Status *status) {                                          \
    const od_attr *attr = lookup(oper, name, OD_NOT_FOUND, status);                       \
    if (attr) report(status, attr_read_numbers(attr, kind, value, 1));                    \
  }                                                                                       \
  TF_API void list_getter(TF_Operation *oper, const char *name, type *values, int room,   \
                          TF_Status *status) {                                            \
    const od_attr *attr = lookup_list(oper, name, kind, status);                          \
    if (attr) report(status, attr_read_numbers(attr, kind | OD_ATTR_LIST, values, room)); \
  }
DEFINE_GETTERS(TF_OperationGetAttrInt, TF_OperationGetAttrIntList, int64_t, OD_ATTR_INT)
DEFINE_GETTERS(TF_OperationGetAttrFloat, TF_OperationGetAttrFloatList, float, OD_ATTR_FLOAT)
DEFINE_GETTERS(TF_OperationGetAttrBool, TF_OperationGetAttrBoolList, unsigned char, OD_ATTR_BOOL)
DEFINE_GETTERS(TF_OperationGetAttrType, TF_OperationGetAttrTypeList, od_dtype, OD_ATTR_TYPE)

TF_API void TF_OperationGetAttrString(TF_Operation *oper, const char *name, void *value,
                                      size_t room, TF_Status *status) {
  const od_attr *attr = lookup(oper, name, OD_INVALID_ARGUMENT, status);
  if (attr) report(status, attr_read_string(attr, value, room));
}

TF_API void TF_OperationGetAttrStringList(TF_Operation *oper, const char *name, void **values,
                                          size_t *lengths, int room, void *storage,
                                          size_t storage_bytes, TF_Status *status) {
  const od_attr *attr = lookup_list(oper, name, OD_ATTR_STRING, status);
  if (attr) report(status, attr_read_strings(attr, values, lengths, room, storage, storage_bytes));
}

// Null on failure, and perhaps for an empty list.
static const od_shape *shapes_in(const od_attr *attr, od_attr_kind kind, int room, int *out_count,
                                 TF_Status *status) {
  const void *items;
  return attr && report(status, attr_items(attr, kind, room, &items, out_count)) ? items : NULL;
}

TF_API void TF_OperationGetAttrShape(TF_Operation *oper, const char *name, int64_t *dims, int room,
                                     TF_Status *status) {
  int count;
  const od_shape *shape =
      shapes_in(lookup(oper, name, OD_NOT_FOUND, status), OD_ATTR_SHAPE, 1, &count, status);
  for (int axis = 0; shape && axis < room && axis < shape->rank; axis++) {
    dims[axis] = shape->dims[axis];
  }
}

TF_API void TF_OperationGetAttrShapeList(TF_Operation *oper, const char *name, int64_t **dims,
                                         int *ranks, int room, int64_t *storage, int storage_room,
                                         TF_Status *status) {
  int count;
  const od_shape *shapes = shapes_in(lookup(oper, name, OD_NOT_FOUND, status),
                                     OD_ATTR_SHAPE | OD_ATTR_LIST, room, &count, status);
  for (int i = 0; shapes && i < count; i++) {
    ranks[i] = (int)shapes[i].rank;
    dims[i] = storage;
    if (ranks[i] <= 0) continue;
    if (ranks[i] > storage_room) {
      report(status, od_errorf(OD_INVALID_ARGUMENT,
                               "the storage is too small for the shapes of attribute '%s'", name));
      return;
    }
    memcpy(storage, shapes[i].dims, (size_t)ranks[i] * sizeof *storage);
    storage += ranks[i];
    storage_room -= ranks[i];
  }
}

static od_wire_writer *write_shape(od_wire_writer *writer, od_shape shape) {
  od_wire_put_shape(writer, OD_PB_ATTR_VALUE_SHAPE, shape);
  unwrap_field(writer, OD_PB_ATTR_VALUE_SHAPE);
  return writer;
}

TF_API void TF_OperationGetAttrTensorShapeProto(TF_Operation *oper, const char *name,
                                                TF_Buffer *value, TF_Status *status) {
  int count;
  const od_shape *shape =
      shapes_in(lookup(oper, name, OD_INVALID_ARGUMENT, status), OD_ATTR_SHAPE, 1, &count, status);
  od_wire_writer writer = {0};
  if (shape) report(status, buffer_take(value, write_shape(&writer, *shape), OD_OK));
}

TF_API void TF_OperationGetAttrTensorShapeProtoList(TF_Operation *oper, const char *name,
                                                    TF_Buffer **values, int room,
                                                    TF_Status *status) {
  int count;
  const od_shape *shapes = shapes_in(lookup_list(oper, name, OD_ATTR_SHAPE, status),
                                     OD_ATTR_SHAPE | OD_ATTR_LIST, room, &count, status);
  for (int i = 0; shapes && i < count; i++) {
    od_wire_writer writer = {0};
    if (report(status, buffer_make(write_shape(&writer, shapes[i]), OD_OK, &values[i]))) continue;
    while (i--) TF_DeleteBuffer(values[i]);
    return;
  }
}

TF_API void TF_OperationGetAttrTensor(TF_Operation *oper, const char *name, TF_Tensor **value,
                                      TF_Status *status) {
  *value = NULL;
  const od_attr *attr = lookup(oper, name, OD_NOT_FOUND, status);
  if (attr) report(status, attr_read_tensors(attr, OD_ATTR_TENSOR, value, 1));
}

TF_API void TF_OperationGetAttrTensorList(TF_Operation *oper, const char *name, TF_Tensor **values,
                                          int room, TF_Status *status) {
  const od_attr *attr = lookup(oper, name, OD_NOT_FOUND, status);
  if (attr) report(status, attr_read_tensors(attr, OD_ATTR_TENSOR | OD_ATTR_LIST, values, room));
}

TF_API void TF_OperationGetAttrValueProto(TF_Operation *oper, const char *name, TF_Buffer *value,
                                          TF_Status *status) {
  const od_attr *attr = lookup(oper, name, OD_INVALID_ARGUMENT, status);
  od_wire_writer writer = {0};
  if (attr) report(status, buffer_take(value, &writer, put_attr_value(&writer, attr)));
}

TF_API int TF_OperationGetNumAttrs(TF_Operation *oper) { return (int)oper->attr_count; }

TF_API int TF_OperationGetAttrNameLength(TF_Operation *oper, int index) {
  return index >= 0 && index < oper->attr_count ? (int)strlen(oper->attrs[index].name) : -1;
}

// The result has no terminating zero byte.
TF_API void TF_OperationGetAttrName(TF_Operation *oper, int index, char *name, TF_Status *status) {
  const int length = TF_OperationGetAttrNameLength(oper, index);
  if (length >= 0) memcpy(name, oper->attrs[index].name, (size_t)length);
  report(status, length >= 0 ? OD_OK
                             : od_errorf(OD_OUT_OF_RANGE, "node '%s' has no attribute number %d",
                                         od_operation_name(oper->core), index));
}
