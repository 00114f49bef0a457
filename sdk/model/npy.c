#include "opdock/npy.h"

#include <inttypes.h>

#include "sdk/model/file.h"
#include "sdk/model/npy_header.h"

#define MAX_NPY_BYTES (UINT64_C(64) << 30)

// Zero-width strings take no space in the file, so the file's size does not limit their number.
enum { MAX_EMPTY_STRINGS = 1 << 16 };

static void reverse_each(char *items, uint64_t count, uint64_t size) {
  for (char *item = items; count--; item += size) {
    for (uint64_t low = 0; low < size / 2; low++) {
      const char byte = item[low];
      item[low] = item[size - 1 - low];
      item[size - 1 - low] = byte;
    }
  }
}

static char *append_utf8(char *out, uint32_t point) {
  const int extra = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
  *out++ = (char)(extra ? (0xff80u >> extra & 0xff) | point >> 6 * extra : point);
  for (int i = extra - 1; i >= 0; i--) *out++ = (char)(0x80 | (point >> 6 * i & 0x3f));
  return out;
}

// UTF-8 is never longer than UTF-32, so `out` needs `size` bytes.
static od_status to_utf8(const char *points, uint64_t size, bool is_big_endian, char *out,
                         uint64_t *out_size) {
  char *next = out;
  for (uint64_t at = 0; at < size; at += 4) {
    uint32_t point;
    memcpy(&point, points + at, sizeof point);
    if (is_big_endian) point = __builtin_bswap32(point);
    if (point > 0x10ffff) return od_errorf(OD_INVALID_ARGUMENT, "its text is not Unicode");
    next = append_utf8(next, point);
  }
  *out_size = (uint64_t)(next - out);
  return OD_OK;
}

static od_status read_strings(const npy_header *header, const char *data, uint64_t count,
                              od_shape shape, od_tensor **out_tensor) {
  const uint64_t width = header->item_bytes;
  od_string *strings = malloc(count * (sizeof *strings + width) + 1);
  if (!strings) return od_out_of_memory();
  od_status status = OD_OK;
  for (uint64_t i = 0; !status && i < count; i++) {
    od_string *string = &strings[i];
    *string = (od_string){data + i * width, width};
    if (header->kind == 'U') {
      char *text = (char *)(strings + count) + i * width;
      status = to_utf8(string->data, width, header->is_big_endian, text, &string->size);
      string->data = text;
    }
    while (!status && string->size && !string->data[string->size - 1]) string->size--;
  }
  if (!status) status = od_tensor_from_data(OD_STRING, shape, strings, out_tensor);
  free(strings);
  return status;
}

// Reads the elements in the order in which the file stores them.
static od_status read_elements(const npy_header *header, od_string data, od_tensor **out_tensor) {
  const od_shape shape = od_shape_of(header->rank, header->dims);
  double count = 1;
  for (int64_t axis = 0; axis < shape.rank; axis++) count *= (double)shape.dims[axis];
  if (!(count * (double)header->item_bytes <= (double)data.size) ||
      (!header->item_bytes && count > MAX_EMPTY_STRINGS)) {
    return od_errorf(OD_INVALID_ARGUMENT, "it is cut short: %" PRIu64 " bytes cannot hold %s%s",
                     data.size, od_dtype_name(header->dtype), od_shape_format(shape).text);
  }
  if (header->dtype == OD_STRING) {
    return read_strings(header, data.data, (uint64_t)count, shape, out_tensor);
  }
  OD_TRY(od_tensor_from_data(header->dtype, shape, data.data, out_tensor));
  const uint64_t parts = header->kind == 'c' ? 2 : 1;
  if (header->is_big_endian) {
    reverse_each((*out_tensor)->data, (uint64_t)count * parts, header->item_bytes / parts);
  }
  return OD_OK;
}

static od_status from_fortran_order(const od_tensor *stored, od_tensor **out_tensor) {
  int64_t strides[NPY_MAX_RANK] = {1};
  for (int64_t axis = 1; axis < stored->rank; axis++) {
    strides[axis] = strides[axis - 1] * stored->dims[axis - 1];
  }
  const od_borrowed borrowed = {.struct_size = sizeof borrowed,
                                .dtype = stored->dtype,
                                .shape = od_tensor_shape(stored),
                                .strides = strides,
                                .data = stored->data};
  od_tensor *strided;
  OD_TRY(od_tensor_borrow(&borrowed, &strided));
  od_status status = OD_OK;
  if (strided->flags & OD_TENSOR_CONTIGUOUS) {
    *out_tensor = od_tensor_retain(stored);
  } else {
    status = od_tensor_move_to(strided, NULL, out_tensor);
  }
  od_tensor_release(strided);
  return status;
}

od_status od_npy_parse(const void *bytes, uint64_t size, od_tensor **out_tensor) {
  *out_tensor = NULL;
  npy_header header;
  OD_TRY(npy_read_header(bytes, size, &header));
  const od_string data = {(const char *)bytes + header.data_offset, size - header.data_offset};
  if (!header.is_fortran_order) return read_elements(&header, data, out_tensor);
  od_tensor *stored;
  OD_TRY(read_elements(&header, data, &stored));
  od_status status = from_fortran_order(stored, out_tensor);
  od_tensor_release(stored);
  return status;
}

od_status od_npy_read(const char *path, od_tensor **out_tensor) {
  *out_tensor = NULL;
  char *bytes;
  uint64_t size;
  od_status status = file_read(path, MAX_NPY_BYTES, &bytes, &size);
  if (!status) status = od_npy_parse(bytes, size, out_tensor);
  free(bytes);
  return od_status_prefix(status, "%s", path);
}

static od_status write_strings(const od_tensor *tensor, FILE *file) {
  const od_string *strings = tensor->data;
  uint64_t width = 1;
  for (int64_t i = 0; i < tensor->count; i++) {
    if (strings[i].size > width) width = strings[i].size;
  }
  OD_TRY(npy_write_header(tensor, width, file));
  for (int64_t i = 0; i < tensor->count && !ferror(file); i++) {
    if (strings[i].size) (void)fwrite(strings[i].data, 1, strings[i].size, file);
    for (uint64_t at = strings[i].size; at < width; at++) (void)fputc(0, file);
  }
  return OD_OK;
}

static od_status write_contiguous(const od_tensor *tensor, FILE *file) {
  if (tensor->dtype == OD_STRING) {
    OD_TRY(write_strings(tensor, file));
  } else {
    OD_TRY(npy_write_header(tensor, od_dtype_size(tensor->dtype), file));
    (void)fwrite(tensor->data, 1, od_tensor_bytes(tensor), file);
  }
  return ferror(file) || fflush(file) != 0 ? file_error("write it") : OD_OK;
}

od_status od_npy_write(const od_tensor *tensor, FILE *file) {
  od_tensor *contiguous;
  OD_TRY(od_tensor_move_to(tensor, NULL, &contiguous));
  od_status status = write_contiguous(contiguous, file);
  od_tensor_release(contiguous);
  return status;
}
