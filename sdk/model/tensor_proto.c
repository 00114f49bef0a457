#include "sdk/model/tensor_proto.h"

#include <inttypes.h>

#include "opdock/sdk/pages.h"
#include "opdock/sdk/proto_fields.h"
#include "opdock/sdk/wire.h"
#include "sdk/model/table.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are copied as they are stored");

enum { REFERENCE_TYPE_OFFSET = 100 };

// Where each dtype's values are listed, and how many numbers make an element.
static const struct {
  uint8_t field;
  uint8_t type;
  uint8_t parts;
} listings[OD_DTYPE_END] = {
    [OD_FLOAT32] = {OD_PB_TENSOR_FLOAT_VAL, OD_WIRE_32, 1},
    [OD_FLOAT64] = {OD_PB_TENSOR_DOUBLE_VAL, OD_WIRE_64, 1},
    [OD_FLOAT16] = {OD_PB_TENSOR_HALF_VAL, OD_WIRE_VARINT, 1},
    [OD_BFLOAT16] = {OD_PB_TENSOR_HALF_VAL, OD_WIRE_VARINT, 1},
    [OD_INT8] = {OD_PB_TENSOR_INT_VAL, OD_WIRE_VARINT, 1},
    [OD_INT16] = {OD_PB_TENSOR_INT_VAL, OD_WIRE_VARINT, 1},
    [OD_INT32] = {OD_PB_TENSOR_INT_VAL, OD_WIRE_VARINT, 1},
    [OD_INT64] = {OD_PB_TENSOR_INT64_VAL, OD_WIRE_VARINT, 1},
    [OD_UINT8] = {OD_PB_TENSOR_INT_VAL, OD_WIRE_VARINT, 1},
    [OD_UINT16] = {OD_PB_TENSOR_INT_VAL, OD_WIRE_VARINT, 1},
    [OD_UINT32] = {OD_PB_TENSOR_UINT32_VAL, OD_WIRE_VARINT, 1},
    [OD_UINT64] = {OD_PB_TENSOR_UINT64_VAL, OD_WIRE_VARINT, 1},
    [OD_BOOL] = {OD_PB_TENSOR_BOOL_VAL, OD_WIRE_VARINT, 1},
    [OD_COMPLEX64] = {OD_PB_TENSOR_SCOMPLEX_VAL, OD_WIRE_32, 2},
    [OD_COMPLEX128] = {OD_PB_TENSOR_DCOMPLEX_VAL, OD_WIRE_64, 2},
};

od_dtype decode_dtype(uint64_t number) {
  const bool is_reference = number > REFERENCE_TYPE_OFFSET && number / 2 < REFERENCE_TYPE_OFFSET;
  if (is_reference) return (od_dtype)(number - REFERENCE_TYPE_OFFSET);
  return number <= INT32_MAX ? (od_dtype)number : OD_DTYPE_UNKNOWN;
}

od_status decode_shape(proto_decoder *decoder, od_string message, od_shape *out_shape) {
  OD_TRY(od_wire_check(message, "a shape"));
  *out_shape = od_shape_unknown();
  if (od_wire_find(message, OD_PB_SHAPE_UNKNOWN_RANK).number) return OD_OK;
  int64_t *dims =
      arena_array(&decoder->memory, od_wire_count(message, OD_PB_SHAPE_DIM), sizeof *dims);
  if (!dims) return od_out_of_memory();
  *out_shape = od_shape_of(0, dims);
  for (od_wire_reader dim = od_wire_open(message); od_wire_next_of(&dim, OD_PB_SHAPE_DIM);) {
    OD_TRY(od_wire_check(dim.bytes, "a shape"));
    dims[out_shape->rank++] = (int64_t)od_wire_find(dim.bytes, OD_PB_DIM_SIZE).number;
  }
  return OD_OK;
}

// Fills the remaining elements with the last value that is listed, or with zero if none is.
static void repeat_last(char *elements, uint64_t size, uint64_t listed, uint64_t count) {
  if (!listed) {
    memset(elements, 0, count * size);
    return;
  }
  char *run = elements + (listed - 1) * size;
  const uint64_t total = (count - listed + 1) * size;
  for (uint64_t done = size; done < total; done *= 2) {
    memcpy(run + done, run, done < total - done ? done : total - done);
  }
}

static od_status too_many_values(od_shape shape) {
  return od_errorf(OD_INVALID_ARGUMENT, "a tensor of shape %s lists too many values",
                   od_shape_format(shape).text);
}

// Float8 values are listed as the bytes of one field.
static od_status fill_bytes(od_tensor *tensor, od_string message) {
  const od_string listed = od_wire_find(message, OD_PB_TENSOR_FLOAT8_VAL).bytes;
  if (!tensor->count) return OD_OK;
  if (listed.size > (uint64_t)tensor->count) return too_many_values(od_tensor_shape(tensor));
  if (listed.size) memcpy(tensor->data, listed.data, listed.size);
  repeat_last(tensor->data, 1, listed.size, (uint64_t)tensor->count);
  return OD_OK;
}

static od_status fill_numbers(od_tensor *tensor, od_string message) {
  if (!listings[tensor->dtype].parts) return fill_bytes(tensor, message);
  const uint64_t size = od_dtype_size(tensor->dtype);
  const int parts = listings[tensor->dtype].parts;
  const uint64_t part_size = size / (uint64_t)parts;
  od_wire_numbers numbers = od_wire_open_numbers(message, listings[tensor->dtype].field,
                                                 (od_wire_type)listings[tensor->dtype].type);
  int64_t listed = 0;
  for (uint64_t number; od_wire_next_number(&numbers, &number); listed++) {
    if (listed == tensor->count * parts) {
      return tensor->count ? too_many_values(od_tensor_shape(tensor)) : OD_OK;
    }
    if (tensor->dtype == OD_BOOL) number = number != 0;
    memcpy((char *)tensor->data + (uint64_t)listed * part_size, &number, part_size);
  }
  if (numbers.message.is_damaged || listed % parts) {
    return od_errorf(OD_INVALID_ARGUMENT, "a tensor's values are damaged or cut short");
  }
  repeat_last(tensor->data, size, (uint64_t)(listed / parts), (uint64_t)tensor->count);
  return OD_OK;
}

static od_status charge(proto_decoder *decoder, od_shape shape, double bytes) {
  if (bytes <= (double)(MAX_EXPANDED_BYTES - decoder->expanded_bytes)) {
    decoder->expanded_bytes += (uint64_t)bytes;
    return OD_OK;
  }
  return od_errorf(OD_RESOURCE_EXHAUSTED,
                   "with a tensor of shape %s, the constants that are written as one repeated "
                   "value pass the limit of 2 GiB",
                   od_shape_format(shape).text);
}

od_status fill_strings(od_tensor *tensor, od_string *strings) {
  const od_borrowed borrowed = {.struct_size = sizeof borrowed,
                                .dtype = OD_STRING,
                                .shape = od_tensor_shape(tensor),
                                .data = strings};
  od_tensor *source;
  OD_TRY(od_tensor_borrow(&borrowed, &source));
  od_status status = od_tensor_copy_elements(tensor, 0, source, 0, tensor->count);
  od_tensor_release(source);
  return status;
}

static od_status decode_strings(proto_decoder *decoder, od_string message, od_tensor *tensor) {
  const od_shape shape = od_tensor_shape(tensor);
  const int64_t count = tensor->count;
  od_string *strings = arena_array(&decoder->memory, count, sizeof *strings);
  if (!strings) return od_out_of_memory();
  int64_t listed = 0;
  for (od_wire_reader each = od_wire_open(message);
       count && od_wire_next_of(&each, OD_PB_TENSOR_STRING_VAL);) {
    if (listed == count) return too_many_values(shape);
    strings[listed++] = each.bytes;
  }
  if (listed) {
    OD_TRY(charge(decoder, shape, (double)(count - listed) * (double)strings[listed - 1].size));
  }
  repeat_last((char *)strings, sizeof *strings, (uint64_t)listed, (uint64_t)count);
  return fill_strings(tensor, strings);
}

static od_status wrong_content(od_dtype dtype, od_shape shape, od_string content) {
  return od_errorf(OD_INVALID_ARGUMENT, "a tensor of %s%s cannot be %" PRIu64 " bytes of content",
                   od_dtype_name(dtype), od_shape_format(shape).text, content.size);
}

// In `tensor_content`, the lengths of all the strings come first, and then all their bytes.
static od_status unpack_strings(arena *memory, od_string content, od_tensor *tensor) {
  od_string *strings = arena_array(memory, tensor->count, sizeof *strings);
  if (!strings) return od_out_of_memory();
  od_string rest = content;
  bool fits = true;
  for (int64_t i = 0; fits && i < tensor->count; i++) fits = take_varint(&rest, &strings[i].size);
  for (int64_t i = 0; fits && i < tensor->count; i++) {
    fits = strings[i].size <= rest.size;
    strings[i].data = rest.data;
    if (fits) rest = (od_string){rest.data + strings[i].size, rest.size - strings[i].size};
  }
  if (!fits || rest.size) return wrong_content(OD_STRING, od_tensor_shape(tensor), content);
  return fill_strings(tensor, strings);
}

static od_status decode_elements(proto_decoder *decoder, od_string message, od_dtype dtype,
                                 od_shape shape, od_tensor **out_tensor) {
  if (!od_shape_is_known(shape)) {
    return od_errorf(OD_INVALID_ARGUMENT, "a tensor's shape is %s", od_shape_format(shape).text);
  }
  double count = 1;
  for (int64_t axis = 0; axis < shape.rank; axis++) count *= (double)shape.dims[axis];
  const double bytes = count * (double)od_dtype_size(dtype);
  const od_string content = od_wire_find(message, OD_PB_TENSOR_TENSOR_CONTENT).bytes;
  if (content.size) {
    const bool fits =
        dtype == OD_STRING ? count <= (double)content.size : bytes == (double)content.size;
    if (!fits) return wrong_content(dtype, shape, content);
    OD_TRY(od_context_allocate_tensor(decoder->context, dtype, shape, out_tensor));
    if (dtype == OD_STRING) return unpack_strings(&decoder->memory, content, *out_tensor);
    od_pages_will_fill((*out_tensor)->data, content.size);
    memcpy((*out_tensor)->data, content.data, content.size);
    return OD_OK;
  }
  OD_TRY(charge(decoder, shape, bytes <= (double)message.size ? 0 : bytes));
  OD_TRY(od_context_allocate_tensor(decoder->context, dtype, shape, out_tensor));
  return dtype == OD_STRING ? decode_strings(decoder, message, *out_tensor)
                            : fill_numbers(*out_tensor, message);
}

od_status decode_tensor(proto_decoder *decoder, od_string message, const od_tensor **out_tensor) {
  *out_tensor = NULL;
  OD_TRY(od_wire_check(message, "a tensor"));
  const od_dtype dtype = decode_dtype(od_wire_find(message, OD_PB_TENSOR_DTYPE).number);
  if (!od_dtype_size(dtype)) return OD_OK;
  od_shape shape;
  OD_TRY(decode_shape(decoder, od_wire_find(message, OD_PB_TENSOR_TENSOR_SHAPE).bytes, &shape));
  od_tensor *tensor = NULL;
  od_status status = decode_elements(decoder, message, dtype, shape, &tensor);
  if (status) {
    od_tensor_release(tensor);
    return status;
  }
  *out_tensor = tensor;
  return arena_own_tensor(&decoder->memory, tensor);
}
