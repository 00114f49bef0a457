// TensorFlow's specs of inputs, outputs and attributes, as an opdock signature.
#ifndef SDK_LIBTENSORFLOW_OP_SPEC_H_
#define SDK_LIBTENSORFLOW_OP_SPEC_H_

#include "sdk/libtensorflow/status.h"

typedef struct spec_list {
  const char **items;  // Such as "x: N * T" or "T: {float, double} = DT_FLOAT".
  int64_t count;
} spec_list;

// Appends the signature and a zero byte. It checks the syntax; the core checks the meaning.
OD_MUST_USE od_status write_signature(od_wire_writer *out, const spec_list *inputs,
                                      const spec_list *attrs, const spec_list *outputs);

#endif  // SDK_LIBTENSORFLOW_OP_SPEC_H_
