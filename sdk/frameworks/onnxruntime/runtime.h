// What the ONNX Runtime bridge and the execution provider share.
#ifndef SDK_FRAMEWORKS_ONNXRUNTIME_RUNTIME_H_
#define SDK_FRAMEWORKS_ONNXRUNTIME_RUNTIME_H_

#include "opdock/status.h"
#include "sdk/frameworks/common/dtype_map.h"
#include "sdk/frameworks/onnxruntime/onnxruntime_api.h"

// Set when ONNX Runtime first loads this library.
extern const OrtApi *ort;

extern const dtype_code ort_dtypes[];

#define CUSTOM_OP_DOMAIN "opdock"

// Sets `ort`. It fails if ONNX Runtime is too old.
OrtStatus *ort_connect(const OrtApiBase *base);

// Converts one of our statuses, and frees it.
OrtStatus *to_ort_error(od_status status);

// Converts one of ONNX Runtime's statuses, and releases it.
static inline od_status ort_check(OrtStatus *error) {
  if (!error) return OD_OK;
  od_status status = od_errorf(OD_INVALID_ARGUMENT, "%s", ort->GetErrorMessage(error));
  ort->ReleaseStatus(error);
  return status;
}

#endif  // SDK_FRAMEWORKS_ONNXRUNTIME_RUNTIME_H_
