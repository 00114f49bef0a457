// ONNX Runtime types a node's outputs by the overload that its inputs match. So an op has one for
// each choice of the dtypes that pass from an input to an output. The shape function types the
// other outputs, and the op's own schema checks the other inputs.
#ifndef SDK_FRAMEWORKS_ONNXRUNTIME_OVERLOADS_H_
#define SDK_FRAMEWORKS_ONNXRUNTIME_OVERLOADS_H_

#include "sdk/frameworks/onnxruntime/custom_op.h"

typedef struct overloads overloads;

// The result is one block from malloc. It is empty for an op that has no results.
OD_MUST_USE od_status overloads_create(od_bridge_op *op, overloads **out_overloads);

OD_MUST_USE od_status overloads_add(const overloads *self, OrtCustomOpDomain *domain);

#endif  // SDK_FRAMEWORKS_ONNXRUNTIME_OVERLOADS_H_
