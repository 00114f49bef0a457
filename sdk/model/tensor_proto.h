// TensorFlow's DataType, TensorShapeProto and TensorProto.
#ifndef SDK_MODEL_TENSOR_PROTO_H_
#define SDK_MODEL_TENSOR_PROTO_H_

#include "opdock/context.h"
#include "opdock/tensor.h"
#include "sdk/common/arena.h"

// A TensorProto may list one value for a whole tensor. This limits the total size that a model's
// tensors may gain in that way, so that a tiny file cannot exhaust the machine's memory.
#define MAX_EXPANDED_BYTES (UINT64_C(2) << 30)

typedef struct proto_decoder {
  od_context *context;  // Tensors are charged to its budget.
  arena memory;         // Holds all that is decoded.
  uint64_t expanded_bytes;
} proto_decoder;

// A reference type reads as the type that it refers to.
od_dtype decode_dtype(uint64_t number);

OD_MUST_USE od_status decode_shape(proto_decoder *decoder, od_string message, od_shape *out_shape);

// Gives a new string tensor copies of `strings`, which has an item for each of its elements.
OD_MUST_USE od_status fill_strings(od_tensor *tensor, od_string *strings);

// Gives null, and no error, for a dtype that opdock lacks, since the node may never be needed.
OD_MUST_USE od_status decode_tensor(proto_decoder *decoder, od_string message,
                                    const od_tensor **out_tensor);

#endif  // SDK_MODEL_TENSOR_PROTO_H_
