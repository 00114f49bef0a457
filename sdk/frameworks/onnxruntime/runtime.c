#include "sdk/frameworks/onnxruntime/runtime.h"

const OrtApi *ort;

const dtype_code ort_dtypes[] = {{OD_FLOAT32, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT},
                                 {OD_INT64, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64},
                                 {OD_INT32, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32},
                                 {OD_FLOAT16, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16},
                                 {OD_FLOAT64, ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE},
                                 {OD_BOOL, ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL},
                                 {OD_UINT8, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8},
                                 {OD_INT8, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8},
                                 {OD_UINT16, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16},
                                 {OD_INT16, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16},
                                 {OD_UINT32, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT32},
                                 {OD_UINT64, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64},
                                 {OD_BFLOAT16, ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16},
                                 {OD_FLOAT8_E4M3FN, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E4M3FN},
                                 {OD_FLOAT8_E5M2, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E5M2},
                                 {OD_UINT4, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT4},
                                 {OD_INT4, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4},
                                 {OD_FLOAT4_E2M1FN, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT4E2M1},
                                 {OD_DTYPE_UNKNOWN, ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED}};

OrtStatus *to_ort_error(od_status status) {
  if (!status) return NULL;
  OrtErrorCode code = ORT_FAIL;
  if (status->code == OD_INVALID_ARGUMENT) code = ORT_INVALID_ARGUMENT;
  if (status->code == OD_UNIMPLEMENTED) code = ORT_NOT_IMPLEMENTED;
  OrtStatus *error = ort->CreateStatus(code, status->message);
  od_status_free(status);
  return error;
}

OrtStatus *ort_connect(const OrtApiBase *base) {
  const OrtApi *api = base->GetApi(ORT_API_VERSION);
  if (!api)
    return base->GetApi(1)->CreateStatus(ORT_FAIL, "opdock needs ONNX Runtime 1.24 or later");
  if (!ort) ort = api;
  return NULL;
}
