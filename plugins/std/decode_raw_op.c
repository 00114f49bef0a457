#include <inttypes.h>

#include "opdock/sdk/dims.h"

// The last axis is the strings' common length, in elements.
static od_status decoded_shape(void *user_data, od_node *node) {
  (void)user_data;
  od_dims shape;
  OD_TRY(od_dims_from_shape(od_node_input_shape(node, 0), &shape));
  if (shape.rank < 0) return OD_OK;
  const od_tensor *bytes = od_node_input_value(node, 0);
  const od_string *strings = bytes ? bytes->data : NULL;
  const uint64_t length = bytes && bytes->count ? strings[0].size : 0;
  for (int64_t i = 0; bytes && i < bytes->count; i++) {
    if (strings[i].size == length) continue;
    return od_errorf(OD_INVALID_ARGUMENT,
                     "string %" PRId64 " has %" PRIu64 " bytes, but the first has %" PRIu64, i,
                     strings[i].size, length);
  }
  const uint64_t element_size = od_dtype_size(node->output_dtypes[0]);
  if (!element_size || length % element_size) {
    return od_errorf(OD_INVALID_ARGUMENT, "%" PRIu64 " bytes are not a whole number of %s elements",
                     length, od_dtype_name(node->output_dtypes[0]));
  }
  OD_TRY(od_dims_append(&shape, bytes ? (int64_t)(length / element_size) : OD_UNKNOWN_DIM));
  return od_node_set_output_shape(node, 0, od_dims_shape(&shape));
}

OD_OP("DecodeRaw",
      "(bytes: string; out_type: {floating, signed, complex, uint8, uint16, bool},"
      " little_endian: bool = true) -> (output: out_type)",
      .shape = decoded_shape, .doc = "Reads the bytes of each string as a vector of numbers.");
