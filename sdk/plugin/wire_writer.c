#include "opdock/sdk/wire_writer.h"

#include "opdock/sdk/proto_fields.h"

enum { LONGEST_NUMBER = 10, FIRST_CAPACITY = 256 };

static bool make_room(od_wire_writer *writer, uint64_t more) {
  writer->is_too_large |= more > INT32_MAX - writer->size;
  if (writer->is_too_large || writer->lacked_memory) return false;
  if (writer->data && more <= writer->capacity - writer->size) return true;
  const uint64_t capacity = 2 * writer->size + more + FIRST_CAPACITY;
  char *data = realloc(writer->data, capacity);
  writer->lacked_memory = !data;
  if (!data) return false;
  writer->data = data;
  writer->capacity = capacity;
  return true;
}

od_status od_wire_finish(const od_wire_writer *writer, od_string *out_bytes) {
  *out_bytes = (od_string){writer->data ? writer->data : "", writer->size};
  if (writer->lacked_memory) return od_out_of_memory();
  if (!writer->is_too_large) return OD_OK;
  return od_errorf(OD_RESOURCE_EXHAUSTED, "a protocol buffer must be smaller than 2 GiB");
}

void od_wire_append(od_wire_writer *writer, const void *bytes, uint64_t size) {
  if (!size || !make_room(writer, size)) return;
  memcpy(writer->data + writer->size, bytes, size);
  writer->size += size;
}

static uint64_t encode_varint(uint64_t number, uint8_t *out) {
  uint64_t size = 0;
  for (; number >= 0x80; number >>= 7) out[size++] = (uint8_t)(number | 0x80);
  out[size] = (uint8_t)number;
  return size + 1;
}

void od_wire_append_number(od_wire_writer *writer, od_wire_type type, uint64_t number) {
  uint8_t bytes[LONGEST_NUMBER];
  for (unsigned i = 0; i < 8; i++) bytes[i] = (uint8_t)(number >> 8 * i);
  const uint64_t fixed_size = type == OD_WIRE_32 ? 4 : 8;
  od_wire_append(writer, bytes, type == OD_WIRE_VARINT ? encode_varint(number, bytes) : fixed_size);
}

static void put_tag(od_wire_writer *writer, uint32_t field, od_wire_type type) {
  od_wire_append_number(writer, OD_WIRE_VARINT, (uint64_t)field << 3 | type);
}

void od_wire_put_number(od_wire_writer *writer, uint32_t field, od_wire_type type,
                        uint64_t number) {
  put_tag(writer, field, type);
  od_wire_append_number(writer, type, number);
}

void od_wire_put_bytes(od_wire_writer *writer, uint32_t field, od_string bytes) {
  put_tag(writer, field, OD_WIRE_BYTES);
  od_wire_append_number(writer, OD_WIRE_VARINT, bytes.size);
  od_wire_append(writer, bytes.data, bytes.size);
}

void od_wire_put_text(od_wire_writer *writer, uint32_t field, const char *text) {
  od_wire_put_bytes(writer, field, (od_string){text, strlen(text)});
}

void od_wire_put_nonzero(od_wire_writer *writer, uint32_t field, od_wire_type type,
                         uint64_t number) {
  if (number) od_wire_put_number(writer, field, type, number);
}

void od_wire_put_nonempty(od_wire_writer *writer, uint32_t field, od_string bytes) {
  if (bytes.size) od_wire_put_bytes(writer, field, bytes);
}

uint64_t od_wire_begin(od_wire_writer *writer, uint32_t field) {
  put_tag(writer, field, OD_WIRE_BYTES);
  return writer->size;
}

// The length comes first and its own size varies, so the content moves up to make way.
void od_wire_end(od_wire_writer *writer, uint64_t begun) {
  uint8_t length[LONGEST_NUMBER];
  const uint64_t content_size = writer->size - begun;
  const uint64_t length_size = encode_varint(content_size, length);
  if (!make_room(writer, length_size)) return;
  memmove(writer->data + begun + length_size, writer->data + begun, content_size);
  memcpy(writer->data + begun, length, length_size);
  writer->size += length_size;
}

void od_wire_put_shape(od_wire_writer *writer, uint32_t field, od_shape shape) {
  const uint64_t whole = od_wire_begin(writer, field);
  for (int64_t axis = 0; axis < shape.rank; axis++) {
    const uint64_t dim = od_wire_begin(writer, OD_PB_SHAPE_DIM);
    od_wire_put_nonzero(writer, OD_PB_DIM_SIZE, OD_WIRE_VARINT, (uint64_t)shape.dims[axis]);
    od_wire_end(writer, dim);
  }
  od_wire_put_nonzero(writer, OD_PB_SHAPE_UNKNOWN_RANK, OD_WIRE_VARINT, shape.rank < 0);
  od_wire_end(writer, whole);
}

od_status od_wire_put_tensor(od_wire_writer *writer, uint32_t field, const od_tensor *tensor) {
  if (!od_dtype_size(tensor->dtype)) {
    return od_errorf(OD_INVALID_ARGUMENT, "a %s tensor cannot be stored as bytes",
                     od_dtype_name(tensor->dtype));
  }
  const uint64_t whole = od_wire_begin(writer, field);
  od_wire_put_number(writer, OD_PB_TENSOR_DTYPE, OD_WIRE_VARINT, (uint64_t)tensor->dtype);
  od_wire_put_shape(writer, OD_PB_TENSOR_TENSOR_SHAPE, od_tensor_shape(tensor));
  if (tensor->dtype == OD_STRING) {
    const od_string *strings = tensor->data;
    for (int64_t i = 0; i < tensor->count; i++)
      od_wire_put_bytes(writer, OD_PB_TENSOR_STRING_VAL, strings[i]);
  } else {
    od_wire_put_nonempty(writer, OD_PB_TENSOR_TENSOR_CONTENT,
                         (od_string){tensor->data, od_tensor_bytes(tensor)});
  }
  od_wire_end(writer, whole);
  return OD_OK;
}
