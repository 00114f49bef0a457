#include "sdk/model/npy_header.h"

#include <inttypes.h>

#include "sdk/model/file.h"

static const char magic[] = "\x93NUMPY";
enum { MAGIC_BYTES = sizeof magic - 1, DATA_ALIGNMENT = 64, MAX_STRING_ITEM_SIZE = 1 << 28 };

static const char kinds[OD_DTYPE_END] = {
    [OD_FLOAT16] = 'f', [OD_FLOAT32] = 'f',   [OD_FLOAT64] = 'f',    [OD_BFLOAT16] = 'V',
    [OD_INT8] = 'i',    [OD_INT16] = 'i',     [OD_INT32] = 'i',      [OD_INT64] = 'i',
    [OD_UINT8] = 'u',   [OD_UINT16] = 'u',    [OD_UINT32] = 'u',     [OD_UINT64] = 'u',
    [OD_BOOL] = 'b',    [OD_COMPLEX64] = 'c', [OD_COMPLEX128] = 'c', [OD_STRING] = 'S'};

static od_status damaged(void) {
  return od_errorf(OD_INVALID_ARGUMENT, "its .npy header is damaged or cut short");
}

static bool accept(const char **next, const char *token) {
  *next += strspn(*next, " \t\r\n");
  if (strncmp(*next, token, strlen(token)) != 0) return false;
  *next += strlen(token);
  return true;
}

static bool accept_quoted(const char **next, char *text, size_t capacity) {
  if (!accept(next, "'") && !accept(next, "\"")) return false;
  const char *end = strchr(*next, (*next)[-1]);
  if (!end || (size_t)(end - *next) >= capacity) return false;
  (void)snprintf(text, capacity, "%.*s", (int)(end - *next), *next);
  *next = end + 1;
  return true;
}

static od_status read_descr(const char **next, npy_header *header) {
  if (accept(next, "[")) {
    return od_errorf(OD_INVALID_ARGUMENT, "it is a structured array; save one field at a time");
  }
  char descr[32];
  if (!accept_quoted(next, descr, sizeof descr) || !descr[0]) return damaged();
  const char *type = descr + (strchr("<>|=", descr[0]) != NULL);
  header->is_big_endian = descr[0] == '>';
  header->kind = type[0];
  if (type[0] == 'O') {
    return od_errorf(OD_INVALID_ARGUMENT,
                     "it holds pickled Python objects; convert it with astype() before saving");
  }
  char *end = descr;
  const uint64_t size = header->item_bytes = type[0] ? strtoull(type + 1, &end, 10) : 0;
  if ((type[0] == 'S' || type[0] == 'U') && !*end && size <= MAX_STRING_ITEM_SIZE) {
    header->item_bytes *= type[0] == 'U' ? 4 : 1;
    header->dtype = OD_STRING;
    return OD_OK;
  }
  for (header->dtype = 1; !*end && header->dtype < OD_DTYPE_END; header->dtype++) {
    if (kinds[header->dtype] == type[0] && od_dtype_size(header->dtype) == size) return OD_OK;
  }
  return od_errorf(OD_INVALID_ARGUMENT, "its dtype '%s' is not one that a tensor can have", descr);
}

static od_status read_shape(const char **next, npy_header *header) {
  if (!accept(next, "(")) return damaged();
  for (header->rank = 0; !accept(next, ")"); header->rank++) {
    const size_t digits = strspn(*next, "0123456789");
    if (!digits || digits > 18 || header->rank == NPY_MAX_RANK) return damaged();
    header->dims[header->rank] = strtoll(*next, NULL, 10);
    *next += digits;
    accept(next, "L");  // Python 2 wrote long integers so.
    if (!accept(next, ",") && **next != ')') return damaged();
  }
  return OD_OK;
}

static od_status read_dictionary(const char *next, npy_header *header) {
  bool has_order = false;
  if (!accept(&next, "{")) return damaged();
  while (!accept(&next, "}")) {
    char key[16];
    if (!accept_quoted(&next, key, sizeof key) || !accept(&next, ":")) return damaged();
    if (strcmp(key, "descr") == 0) {
      OD_TRY(read_descr(&next, header));
    } else if (strcmp(key, "shape") == 0) {
      OD_TRY(read_shape(&next, header));
    } else {
      header->is_fortran_order = accept(&next, "True");
      has_order = header->is_fortran_order || accept(&next, "False");
      if (!has_order || strcmp(key, "fortran_order") != 0) return damaged();
    }
    if (!accept(&next, ",") && *next != '}') return damaged();
  }
  return has_order && header->dtype && header->rank >= 0 ? OD_OK : damaged();
}

od_status npy_read_header(const char *bytes, uint64_t size, npy_header *out_header) {
  *out_header = (npy_header){.rank = OD_UNKNOWN_RANK};
  if (size < MAGIC_BYTES || memcmp(bytes, magic, MAGIC_BYTES) != 0) {
    const char *kind = file_kind(bytes, size);
    return od_errorf(OD_INVALID_ARGUMENT, "it is %s%snot a .npy file as numpy.save writes",
                     kind ? kind : "", kind ? ", " : "");
  }
  if (size < MAGIC_BYTES + 6) return damaged();
  const int version = (unsigned char)bytes[MAGIC_BYTES];
  if (version < 1 || version > 3) {
    return od_errorf(OD_INVALID_ARGUMENT, "its .npy version is %d, but 1 to 3 are read", version);
  }
  const unsigned length_bytes = version == 1 ? 2 : 4;
  const uint64_t start = MAGIC_BYTES + 2 + length_bytes;
  uint32_t length = 0;
  memcpy(&length, bytes + MAGIC_BYTES + 2, length_bytes);
  if (length > size - start) return damaged();
  out_header->data_offset = start + length;
  char *dictionary = strndup(bytes + start, length);
  od_status status = dictionary ? read_dictionary(dictionary, out_header) : od_out_of_memory();
  free(dictionary);
  return status;
}

od_status npy_write_header(const od_tensor *tensor, uint64_t item_bytes, FILE *file) {
  const char kind = kinds[tensor->dtype];
  if (!kind || tensor->rank > NPY_MAX_RANK) {
    return od_errorf(OD_INVALID_ARGUMENT, "a %s tensor has no .npy form",
                     od_dtype_name(tensor->dtype));
  }
  char header[NPY_MAX_RANK * 24 + 256];
  const size_t start = MAGIC_BYTES + 4;
  size_t used = start;
  used += (size_t)snprintf(header + used, sizeof header - used,
                           "{'descr': '%c%c%" PRIu64 "', 'fortran_order': False, 'shape': (",
                           item_bytes == 1 || kind == 'S' ? '|' : '<', kind, item_bytes);
  for (int64_t axis = 0; axis < tensor->rank; axis++) {
    used += (size_t)snprintf(header + used, sizeof header - used, "%s%" PRId64, axis ? ", " : "",
                             tensor->dims[axis]);
  }
  used +=
      (size_t)snprintf(header + used, sizeof header - used, "%s), }", tensor->rank == 1 ? "," : "");
  while ((used + 1) % DATA_ALIGNMENT) header[used++] = ' ';
  header[used++] = '\n';
  const uint8_t version_and_length[] = {1, 0, (uint8_t)(used - start),
                                        (uint8_t)((used - start) >> 8)};
  memcpy(header, magic, MAGIC_BYTES);
  memcpy(header + MAGIC_BYTES, version_and_length, sizeof version_and_length);
  return fwrite(header, used, 1, file) == 1 ? OD_OK : file_error("write it");
}
