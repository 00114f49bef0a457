// The header of a .npy file: a Python dictionary that gives the dtype, the order and the shape.
#ifndef SDK_MODEL_NPY_HEADER_H_
#define SDK_MODEL_NPY_HEADER_H_

#include "opdock/types.h"

enum { NPY_MAX_RANK = 64 };

typedef struct npy_header {
  od_dtype dtype;
  char kind;  // NumPy's letter.
  uint64_t item_bytes;
  bool is_big_endian;
  bool is_fortran_order;
  int64_t rank;
  int64_t dims[NPY_MAX_RANK];
  uint64_t data_offset;
} npy_header;

OD_MUST_USE od_status npy_read_header(const char *bytes, uint64_t size, npy_header *out_header);

// For a contiguous tensor whose elements are stored in `item_bytes` each.
OD_MUST_USE od_status npy_write_header(const od_tensor *tensor, uint64_t item_bytes, FILE *file);

#endif  // SDK_MODEL_NPY_HEADER_H_
