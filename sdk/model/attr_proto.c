#include "sdk/model/attr_proto.h"

#include "opdock/sdk/proto_fields.h"
#include "sdk/model/proto_map.h"

enum { MAX_FUNCTION_DEPTH = 16, MAX_ATTRS = 1024 };

// Each kind's field in an AttrValue and in its ListValue.
typedef struct attr_layout {
  od_attr_kind kind;
  uint32_t field;
  uint32_t list_field;
  od_wire_type type;
  size_t item_bytes;
} attr_layout;

static const attr_layout layouts[] = {
    {OD_ATTR_STRING, OD_PB_ATTR_VALUE_S, OD_PB_LIST_VALUE_S, OD_WIRE_BYTES, sizeof(od_string)},
    {OD_ATTR_INT, OD_PB_ATTR_VALUE_I, OD_PB_LIST_VALUE_I, OD_WIRE_VARINT, sizeof(int64_t)},
    {OD_ATTR_FLOAT, OD_PB_ATTR_VALUE_F, OD_PB_LIST_VALUE_F, OD_WIRE_32, sizeof(double)},
    {OD_ATTR_BOOL, OD_PB_ATTR_VALUE_B, OD_PB_LIST_VALUE_B, OD_WIRE_VARINT, sizeof(uint8_t)},
    {OD_ATTR_TYPE, OD_PB_ATTR_VALUE_TYPE, OD_PB_LIST_VALUE_TYPE, OD_WIRE_VARINT, sizeof(od_dtype)},
    {OD_ATTR_SHAPE, OD_PB_ATTR_VALUE_SHAPE, OD_PB_LIST_VALUE_SHAPE, OD_WIRE_BYTES,
     sizeof(od_shape)},
    {OD_ATTR_TENSOR, OD_PB_ATTR_VALUE_TENSOR, OD_PB_LIST_VALUE_TENSOR, OD_WIRE_BYTES,
     sizeof(od_tensor *)},
    {OD_ATTR_FUNCTION, OD_PB_ATTR_VALUE_FUNC, OD_PB_LIST_VALUE_FUNC, OD_WIRE_BYTES,
     sizeof(od_function_ref)},
};
enum { LAYOUT_COUNT = sizeof layouts / sizeof *layouts };

static od_status decode_map(proto_decoder *decoder, od_string message, uint32_t field, int depth,
                            od_attr **out_attrs, int64_t *out_count);

static od_status decode_function(proto_decoder *decoder, od_string message, int depth,
                                 od_function_ref *out_function) {
  if (depth >= MAX_FUNCTION_DEPTH) {
    return od_errorf(OD_INVALID_ARGUMENT, "functions nest more than %d deep", MAX_FUNCTION_DEPTH);
  }
  OD_TRY(od_wire_check(message, "a function"));
  OD_TRY(arena_name(&decoder->memory, od_wire_find(message, OD_PB_NAME_ATTR_LIST_NAME).bytes,
                    &out_function->name));
  od_attr *attrs;
  OD_TRY(decode_map(decoder, message, OD_PB_NAME_ATTR_LIST_ATTR, depth + 1, &attrs,
                    &out_function->attr_count));
  out_function->attrs = attrs;
  return OD_OK;
}

// Sets the attribute's kind to zero if opdock cannot represent the item.
static od_status decode_item(proto_decoder *decoder, od_attr_kind kind, uint64_t number,
                             od_string bytes, int depth, od_attr *attr, void *item) {
  switch (kind) {
    case OD_ATTR_STRING:
      *(od_string *)item = bytes;
      return OD_OK;
    case OD_ATTR_INT:
      *(int64_t *)item = (int64_t)number;
      return OD_OK;
    case OD_ATTR_FLOAT:
      *(double *)item = od_wire_float(number);
      return OD_OK;
    case OD_ATTR_BOOL:
      *(uint8_t *)item = number != 0;
      return OD_OK;
    case OD_ATTR_TYPE:
      *(od_dtype *)item = decode_dtype(number);
      return OD_OK;
    case OD_ATTR_SHAPE:
      return decode_shape(decoder, bytes, item);
    case OD_ATTR_TENSOR:
      OD_TRY(decode_tensor(decoder, bytes, item));
      if (!*(od_tensor **)item) attr->kind = 0;
      return OD_OK;
    default:
      return decode_function(decoder, bytes, depth, item);
  }
}

static od_status decode_items(proto_decoder *decoder, od_string list, const attr_layout *layout,
                              int depth, od_attr *attr) {
  char *items = arena_array(&decoder->memory, attr->count, layout->item_bytes);
  if (!items) return od_out_of_memory();
  attr->kind = layout->kind | OD_ATTR_LIST;
  attr->value.items = items;
  od_wire_numbers each = od_wire_open_numbers(list, layout->list_field, layout->type);
  for (uint64_t number; od_wire_next_number(&each, &number); items += layout->item_bytes) {
    OD_TRY(decode_item(decoder, layout->kind, number, each.message.bytes, depth, attr, items));
  }
  return OD_OK;
}

static od_status decode_list(proto_decoder *decoder, od_string list, int depth, od_attr *attr) {
  attr->kind = OD_ATTR_LIST;
  for (const attr_layout *layout = layouts; layout < layouts + LAYOUT_COUNT; layout++) {
    OD_TRY(od_wire_count_numbers(od_wire_open_numbers(list, layout->list_field, layout->type),
                                 &attr->count));
    if (attr->count) return decode_items(decoder, list, layout, depth, attr);
  }
  return OD_OK;
}

static od_status decode_value(proto_decoder *decoder, od_string message, int depth, od_attr *attr) {
  OD_TRY(od_wire_check(message, "its value"));
  od_wire_reader last = od_wire_open(message);
  while (od_wire_next(&last)) continue;
  // Old writers stored an empty list as no value at all.
  if (!last.field || last.field == OD_PB_ATTR_VALUE_LIST)
    return decode_list(decoder, last.bytes, depth, attr);
  for (const attr_layout *layout = layouts; layout < layouts + LAYOUT_COUNT; layout++) {
    if (layout->field != last.field || layout->type != last.type) continue;
    attr->kind = layout->kind;
    return decode_item(decoder, layout->kind, last.number, last.bytes, depth, attr, &attr->value);
  }
  return OD_OK;
}

static od_status decode_map(proto_decoder *decoder, od_string message, uint32_t field, int depth,
                            od_attr **out_attrs, int64_t *out_count) {
  const int64_t entry_count = od_wire_count(message, field);
  if (entry_count > MAX_ATTRS) {
    return od_errorf(OD_INVALID_ARGUMENT, "there are more than %d attributes", MAX_ATTRS);
  }
  od_attr *attrs = *out_attrs = arena_array(&decoder->memory, entry_count, sizeof *attrs);
  if (!attrs) return od_out_of_memory();
  *out_count = 0;
  for (od_wire_reader entry = od_wire_open(message); od_wire_next_of(&entry, field);) {
    OD_TRY(od_wire_check(entry.bytes, "an attribute"));
    od_attr attr = od_attr_zero("", 0);
    OD_TRY(arena_name(&decoder->memory, od_wire_find(entry.bytes, OD_PB_MAP_ENTRY_KEY).bytes,
                      &attr.name));
    OD_TRY(od_status_prefix(
        decode_value(decoder, od_wire_find(entry.bytes, OD_PB_MAP_ENTRY_VALUE).bytes, depth, &attr),
        "attribute '%s'", attr.name));
    if (!attr.kind) continue;
    // If two entries have the same key, the later one wins.
    int64_t place = 0;
    while (place < *out_count && strcmp(attrs[place].name, attr.name) != 0) place++;
    attrs[place] = attr;
    if (place == *out_count) ++*out_count;
  }
  return OD_OK;
}

od_status decode_attrs(proto_decoder *decoder, od_string message, uint32_t field,
                       od_attr **out_attrs, int64_t *out_count) {
  return decode_map(decoder, message, field, 0, out_attrs, out_count);
}

od_status decode_attr_value(proto_decoder *decoder, od_string message, od_attr *attr) {
  return decode_value(decoder, message, 0, attr);
}
