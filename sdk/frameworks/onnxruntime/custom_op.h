// A custom op for ONNX Runtime's CPU provider, which runs one of a context's ops.
#ifndef SDK_FRAMEWORKS_ONNXRUNTIME_CUSTOM_OP_H_
#define SDK_FRAMEWORKS_ONNXRUNTIME_CUSTOM_OP_H_

#include "sdk/frameworks/common/bridges.h"
#include "sdk/frameworks/onnxruntime/onnxruntime_api.h"

// The inputs or the outputs, as ONNX's numbers for their dtypes. Zero stands for any dtype.
typedef struct parameters {
  int32_t *codes;
  size_t count;
  bool ends_in_list;
} parameters;

typedef struct custom_op {
  OrtCustomOp callbacks;
  od_bridge_op *op;
  parameters inputs;
  parameters outputs;
} custom_op;

extern const OrtCustomOp custom_op_callbacks;

#endif  // SDK_FRAMEWORKS_ONNXRUNTIME_CUSTOM_OP_H_
