#include "opdock/sdk/wire.h"

static uint64_t take_byte(od_string *rest) {
  rest->size--;
  return (unsigned char)*rest->data++;
}

static bool take_number(od_string *rest, od_wire_type type, uint64_t *out_number) {
  *out_number = 0;
  if (type == OD_WIRE_32 || type == OD_WIRE_64) {
    const unsigned bytes = type == OD_WIRE_32 ? 4 : 8;
    if (rest->size < bytes) return false;
    for (unsigned i = 0; i < bytes; i++) *out_number |= take_byte(rest) << 8 * i;
    return true;
  }
  for (unsigned shift = 0; type == OD_WIRE_VARINT && rest->size && shift < 64; shift += 7) {
    const uint64_t byte = take_byte(rest);
    *out_number |= (byte & 0x7f) << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

static bool take_field(od_wire_reader *reader) {
  uint64_t tag;
  if (!take_number(&reader->rest, OD_WIRE_VARINT, &tag) || tag < 8 || tag > UINT32_MAX)
    return false;
  reader->field = (uint32_t)(tag >> 3);
  reader->type = (od_wire_type)(tag & 7);
  reader->bytes = (od_string){"", 0};
  reader->number = 0;
  if (reader->type != OD_WIRE_BYTES)
    return take_number(&reader->rest, reader->type, &reader->number);
  uint64_t size;
  if (!take_number(&reader->rest, OD_WIRE_VARINT, &size) || size > reader->rest.size) return false;
  reader->bytes = (od_string){reader->rest.data, size};
  reader->rest = (od_string){reader->rest.data + size, reader->rest.size - size};
  return true;
}

bool od_wire_next(od_wire_reader *reader) {
  if (!reader->rest.size || reader->is_damaged) return false;
  reader->is_damaged = !take_field(reader);
  return !reader->is_damaged;
}

bool od_wire_next_of(od_wire_reader *reader, uint32_t field) {
  while (od_wire_next(reader)) {
    if (reader->field == field) return true;
  }
  return false;
}

od_status od_wire_check(od_string message, const char *what) {
  od_wire_reader reader = od_wire_open(message);
  while (od_wire_next(&reader)) continue;
  if (!reader.is_damaged) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT, "%s is damaged or cut short", what);
}

od_wire_reader od_wire_find(od_string message, uint32_t field) {
  od_wire_reader found = {.bytes = {"", 0}};
  for (od_wire_reader reader = od_wire_open(message); od_wire_next_of(&reader, field);)
    found = reader;
  return found;
}

int64_t od_wire_count(od_string message, uint32_t field) {
  int64_t count = 0;
  for (od_wire_reader reader = od_wire_open(message); od_wire_next_of(&reader, field);) count++;
  return count;
}

bool od_wire_next_number(od_wire_numbers *numbers, uint64_t *out_number) {
  while (!numbers->packed.size) {
    if (!od_wire_next_of(&numbers->message, numbers->field)) return false;
    *out_number = numbers->message.number;
    if (numbers->message.type == numbers->type) return true;
    numbers->message.is_damaged = numbers->message.type != OD_WIRE_BYTES;
    numbers->packed = numbers->message.bytes;
  }
  numbers->message.is_damaged = !take_number(&numbers->packed, numbers->type, out_number);
  return !numbers->message.is_damaged;
}

od_status od_wire_count_numbers(od_wire_numbers numbers, int64_t *out_count) {
  *out_count = 0;
  for (uint64_t number; od_wire_next_number(&numbers, &number);) ++*out_count;
  if (!numbers.message.is_damaged) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT, "a list of numbers is damaged or cut short");
}
