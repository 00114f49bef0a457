// The part of ONNX Runtime's C API that the bridge and the provider use, under ONNX Runtime's
// names. Fields named unused_* only fill space. `./dev declarations` compares it with the real
// header.
#ifndef SDK_FRAMEWORKS_ONNXRUNTIME_ONNXRUNTIME_API_H_
#define SDK_FRAMEWORKS_ONNXRUNTIME_ONNXRUNTIME_API_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { ORT_API_VERSION = 24 };

typedef struct OrtApi OrtApi;
typedef struct OrtCustomOp OrtCustomOp;
typedef struct OrtCustomOpDomain OrtCustomOpDomain;
typedef struct OrtEpApi OrtEpApi;
typedef struct OrtGraph OrtGraph;
typedef struct OrtHardwareDevice OrtHardwareDevice;
typedef struct OrtKernelContext OrtKernelContext;
typedef struct OrtKernelInfo OrtKernelInfo;
typedef struct OrtKeyValuePairs OrtKeyValuePairs;
typedef struct OrtLogger OrtLogger;
typedef struct OrtNode OrtNode;
typedef struct OrtOpAttr OrtOpAttr;
typedef struct OrtSessionOptions OrtSessionOptions;
typedef struct OrtShapeInferContext OrtShapeInferContext;
typedef struct OrtStatus OrtStatus;
typedef struct OrtTensorTypeAndShapeInfo OrtTensorTypeAndShapeInfo;
typedef struct OrtTypeInfo OrtTypeInfo;
typedef struct OrtValue OrtValue;
typedef struct OrtValueInfo OrtValueInfo;

typedef enum OrtErrorCode {
  ORT_FAIL = 1,
  ORT_INVALID_ARGUMENT = 2,
  ORT_NOT_IMPLEMENTED = 9
} OrtErrorCode;

typedef enum OrtCustomOpInputOutputCharacteristic {
  INPUT_OUTPUT_REQUIRED = 0,
  INPUT_OUTPUT_OPTIONAL = 1,
  INPUT_OUTPUT_VARIADIC = 2
} OrtCustomOpInputOutputCharacteristic;

typedef enum OrtMemType { OrtMemTypeDefault = 0 } OrtMemType;

typedef enum OrtLoggingLevel {
  ORT_LOGGING_LEVEL_INFO = 1,
  ORT_LOGGING_LEVEL_WARNING = 2
} OrtLoggingLevel;

typedef enum OrtHardwareDeviceType { OrtHardwareDeviceType_CPU = 0 } OrtHardwareDeviceType;

typedef enum OrtOpAttrType {
  ORT_OP_ATTR_UNDEFINED = 0,
  ORT_OP_ATTR_INT = 1,
  ORT_OP_ATTR_INTS = 2,
  ORT_OP_ATTR_FLOAT = 3,
  ORT_OP_ATTR_FLOATS = 4,
  ORT_OP_ATTR_STRING = 5,
  ORT_OP_ATTR_TENSOR = 8
} OrtOpAttrType;

typedef enum ONNXTensorElementDataType {
  ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED = 0,
  ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT = 1,
  ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8 = 2,
  ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8 = 3,
  ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16 = 4,
  ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16 = 5,
  ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32 = 6,
  ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64 = 7,
  ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL = 9,
  ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16 = 10,
  ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE = 11,
  ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT32 = 12,
  ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64 = 13,
  ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16 = 16,
  ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E4M3FN = 17,
  ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT8E5M2 = 19,
  ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT4 = 21,
  ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4 = 22,
  ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT4E2M1 = 23
} ONNXTensorElementDataType;

// The start of the table of functions. A status is null for success.
struct OrtApi {
  OrtStatus *(*CreateStatus)(OrtErrorCode code, const char *message);
  void *unused_1[1];
  const char *(*GetErrorMessage)(const OrtStatus *error);
  void *unused_3[23];
  OrtStatus *(*CreateCustomOpDomain)(const char *name, OrtCustomOpDomain **out);
  OrtStatus *(*CustomOpDomain_Add)(OrtCustomOpDomain *domain, const OrtCustomOp *op);
  OrtStatus *(*AddCustomOpDomain)(OrtSessionOptions *options, OrtCustomOpDomain *domain);
  void *unused_29[22];
  OrtStatus *(*GetTensorMutableData)(OrtValue *tensor, void **out);
  void *unused_52[3];
  OrtStatus *(*CastTypeInfoToTensorInfo)(const OrtTypeInfo *type,
                                         const OrtTensorTypeAndShapeInfo **out);
  void *unused_56[1];
  OrtStatus *(*CreateTensorTypeAndShapeInfo)(OrtTensorTypeAndShapeInfo **out);
  OrtStatus *(*SetTensorElementType)(OrtTensorTypeAndShapeInfo *spec,
                                     ONNXTensorElementDataType dtype);
  OrtStatus *(*SetDimensions)(OrtTensorTypeAndShapeInfo *spec, const int64_t *dims, size_t rank);
  OrtStatus *(*GetTensorElementType)(const OrtTensorTypeAndShapeInfo *spec,
                                     ONNXTensorElementDataType *out);
  OrtStatus *(*GetDimensionsCount)(const OrtTensorTypeAndShapeInfo *spec, size_t *out);
  OrtStatus *(*GetDimensions)(const OrtTensorTypeAndShapeInfo *spec, int64_t *out, size_t rank);
  void *unused_63[22];
  OrtStatus *(*KernelInfoGetAttribute_float)(const OrtKernelInfo *node, const char *name,
                                             float *out);
  OrtStatus *(*KernelInfoGetAttribute_int64)(const OrtKernelInfo *node, const char *name,
                                             int64_t *out);
  OrtStatus *(*KernelInfoGetAttribute_string)(const OrtKernelInfo *node, const char *name,
                                              char *out, size_t *size);
  OrtStatus *(*KernelContext_GetInputCount)(const OrtKernelContext *call, size_t *out);
  OrtStatus *(*KernelContext_GetOutputCount)(const OrtKernelContext *call, size_t *out);
  OrtStatus *(*KernelContext_GetInput)(const OrtKernelContext *call, size_t index,
                                       const OrtValue **out);
  OrtStatus *(*KernelContext_GetOutput)(OrtKernelContext *call, size_t index, const int64_t *dims,
                                        size_t rank, OrtValue **out);
  void *unused_92[1];
  void (*ReleaseStatus)(OrtStatus *error);
  void *unused_94[2];
  void (*ReleaseValue)(OrtValue *value);
  void *unused_97[2];
  void (*ReleaseTensorTypeAndShapeInfo)(OrtTensorTypeAndShapeInfo *spec);
  void *unused_100[1];
  void (*ReleaseCustomOpDomain)(OrtCustomOpDomain *domain);
  void *unused_102[60];
  OrtStatus *(*KernelInfoGetAttributeArray_float)(const OrtKernelInfo *node, const char *name,
                                                  float *out, size_t *count);
  OrtStatus *(*KernelInfoGetAttributeArray_int64)(const OrtKernelInfo *node, const char *name,
                                                  int64_t *out, size_t *count);
  void *unused_164[83];
  OrtStatus *(*Logger_LogMessage)(const OrtLogger *logger, OrtLoggingLevel level,
                                  const char *message, const char *file, int line,
                                  const char *function);
  OrtStatus *(*Logger_GetLoggingSeverityLevel)(const OrtLogger *logger, OrtLoggingLevel *out);
  void *unused_249[18];
  OrtStatus *(*ShapeInferContext_GetInputCount)(const OrtShapeInferContext *inference, size_t *out);
  OrtStatus *(*ShapeInferContext_GetInputTypeShape)(const OrtShapeInferContext *inference,
                                                    size_t index, OrtTensorTypeAndShapeInfo **out);
  OrtStatus *(*ShapeInferContext_GetAttribute)(const OrtShapeInferContext *inference,
                                               const char *name, const OrtOpAttr **out);
  OrtStatus *(*ShapeInferContext_SetOutputTypeShape)(const OrtShapeInferContext *inference,
                                                     size_t index,
                                                     const OrtTensorTypeAndShapeInfo *spec);
  OrtStatus *(*SetSymbolicDimensions)(OrtTensorTypeAndShapeInfo *spec, const char **names,
                                      size_t rank);
  OrtStatus *(*ReadOpAttr)(const OrtOpAttr *attr, OrtOpAttrType type, void *out, size_t room,
                           size_t *out_bytes);
  void *unused_273[1];
  OrtStatus *(*KernelContext_ParallelFor)(const OrtKernelContext *call,
                                          void (*task)(void *, size_t), size_t count,
                                          size_t batches, void *user_data);
  void *unused_275[14];
  OrtStatus *(*GetValueInfoName)(const OrtValueInfo *value, const char **out);
  OrtStatus *(*GetValueInfoTypeInfo)(const OrtValueInfo *value, const OrtTypeInfo **out);
  void *unused_291[7];
  void (*GetKeyValuePairs)(const OrtKeyValuePairs *pairs, const char *const **out_keys,
                           const char *const **out_values, size_t *out_count);
  void *unused_299[1];
  void (*ReleaseKeyValuePairs)(OrtKeyValuePairs *pairs);
  void *unused_301[6];
  OrtHardwareDeviceType (*HardwareDevice_Type)(const OrtHardwareDevice *device);
  void *unused_308[9];
  const OrtEpApi *(*GetEpApi)(void);
  void *unused_318[8];
  OrtStatus *(*ValueInfo_GetInitializerValue)(const OrtValueInfo *value, const OrtValue **out);
  void *unused_327[1];
  OrtStatus *(*ValueInfo_IsRequiredGraphInput)(const OrtValueInfo *value, bool *out);
  void *unused_329[2];
  OrtStatus *(*ValueInfo_IsConstantInitializer)(const OrtValueInfo *value, bool *out);
  void *unused_332[12];
  OrtStatus *(*Graph_GetNumNodes)(const OrtGraph *graph, size_t *out);
  OrtStatus *(*Graph_GetNodes)(const OrtGraph *graph, const OrtNode **out, size_t count);
  OrtStatus *(*Graph_GetParentNode)(const OrtGraph *graph, const OrtNode **out);
  void *unused_347[2];
  OrtStatus *(*Node_GetName)(const OrtNode *node, const char **out);
  OrtStatus *(*Node_GetOperatorType)(const OrtNode *node, const char **out);
  OrtStatus *(*Node_GetDomain)(const OrtNode *node, const char **out);
  OrtStatus *(*Node_GetSinceVersion)(const OrtNode *node, int *out);
  OrtStatus *(*Node_GetNumInputs)(const OrtNode *node, size_t *out);
  OrtStatus *(*Node_GetInputs)(const OrtNode *node, const OrtValueInfo **out, size_t count);
  OrtStatus *(*Node_GetNumOutputs)(const OrtNode *node, size_t *out);
  OrtStatus *(*Node_GetOutputs)(const OrtNode *node, const OrtValueInfo **out, size_t count);
  OrtStatus *(*Node_GetNumImplicitInputs)(const OrtNode *node, size_t *out);
  OrtStatus *(*Node_GetImplicitInputs)(const OrtNode *node, const OrtValueInfo **out, size_t count);
  OrtStatus *(*Node_GetNumAttributes)(const OrtNode *node, size_t *out);
  OrtStatus *(*Node_GetAttributes)(const OrtNode *node, const OrtOpAttr **out, size_t count);
  void *unused_361[1];
  OrtStatus *(*OpAttr_GetTensorAttributeAsOrtValue)(const OrtOpAttr *attr, OrtValue **out);
  OrtStatus *(*OpAttr_GetType)(const OrtOpAttr *attr, OrtOpAttrType *out);
  OrtStatus *(*OpAttr_GetName)(const OrtOpAttr *attr, const char **out);
  void *unused_365[3];
  OrtStatus *(*Node_GetEpName)(const OrtNode *node, const char **out);
  void *unused_369[10];
  OrtStatus *(*GetSessionOptionsConfigEntries)(const OrtSessionOptions *options,
                                               OrtKeyValuePairs **out);
  void *unused_380[10];
  bool (*TensorTypeAndShape_HasShape)(const OrtTensorTypeAndShapeInfo *spec);
  void *unused_391[23];
  OrtStatus *(*GetTensorElementTypeAndShapeDataReference)(const OrtValue *tensor,
                                                          ONNXTensorElementDataType *out_dtype,
                                                          const int64_t **out_dims,
                                                          size_t *out_rank);
};

typedef struct OrtApiBase {
  const OrtApi *(*GetApi)(uint32_t version);  // Null if the library is older than that version.
  const char *(*GetVersionString)(void);
} OrtApiBase;

struct OrtCustomOp {
  uint32_t version;
  void *unused_create;
  const char *(*GetName)(const OrtCustomOp *op);
  const char *(*GetExecutionProviderType)(const OrtCustomOp *op);
  ONNXTensorElementDataType (*GetInputType)(const OrtCustomOp *op, size_t index);
  size_t (*GetInputTypeCount)(const OrtCustomOp *op);
  ONNXTensorElementDataType (*GetOutputType)(const OrtCustomOp *op, size_t index);
  size_t (*GetOutputTypeCount)(const OrtCustomOp *op);
  void *unused_compute;
  void (*KernelDestroy)(void *kernel);
  OrtCustomOpInputOutputCharacteristic (*GetInputCharacteristic)(const OrtCustomOp *op,
                                                                 size_t index);
  OrtCustomOpInputOutputCharacteristic (*GetOutputCharacteristic)(const OrtCustomOp *op,
                                                                  size_t index);
  OrtMemType (*GetInputMemoryType)(const OrtCustomOp *op, size_t index);
  int (*GetVariadicInputMinArity)(const OrtCustomOp *op);
  int (*GetVariadicInputHomogeneity)(const OrtCustomOp *op);
  int (*GetVariadicOutputMinArity)(const OrtCustomOp *op);
  int (*GetVariadicOutputHomogeneity)(const OrtCustomOp *op);
  OrtStatus *(*CreateKernelV2)(const OrtCustomOp *op, const OrtApi *api, const OrtKernelInfo *node,
                               void **out_kernel);
  OrtStatus *(*KernelComputeV2)(void *kernel, OrtKernelContext *call);
  OrtStatus *(*InferOutputShapeFn)(const OrtCustomOp *op, OrtShapeInferContext *inference);
  void *unused_rest[6];
};

#endif  // SDK_FRAMEWORKS_ONNXRUNTIME_ONNXRUNTIME_API_H_
