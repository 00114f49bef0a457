// The part of TensorFlow's C API for ops and kernels that the bridge uses, under TensorFlow's
// names. `./dev declarations` compares it with the real header.
#ifndef SDK_FRAMEWORKS_TENSORFLOW_TENSORFLOW_API_H_
#define SDK_FRAMEWORKS_TENSORFLOW_TENSORFLOW_API_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct TF_KernelBuilder TF_KernelBuilder;
typedef struct TF_OpDefinitionBuilder TF_OpDefinitionBuilder;
typedef struct TF_OpKernelConstruction TF_OpKernelConstruction;
typedef struct TF_OpKernelContext TF_OpKernelContext;
typedef struct TF_ShapeInferenceContext TF_ShapeInferenceContext;
typedef struct TF_Status TF_Status;
typedef struct TF_Tensor TF_Tensor;

// Each code and each dtype has the same number as opdock's.
typedef enum TF_Code { TF_OK = 0 } TF_Code;
typedef enum TF_DataType { TF_FLOAT = 1 } TF_DataType;

// Each entry is X(result, name, parameters).
#define TENSORFLOW_FUNCTIONS(X)                                                                   \
  X(TF_Status *, TF_NewStatus, (void))                                                            \
  X(void, TF_DeleteStatus, (TF_Status * status))                                                  \
  X(void, TF_SetStatus, (TF_Status * status, TF_Code code, const char *message))                  \
  X(TF_Code, TF_GetCode, (const TF_Status *status))                                               \
  X(const char *, TF_Message, (const TF_Status *status))                                          \
  X(TF_OpDefinitionBuilder *, TF_NewOpDefinitionBuilder, (const char *name))                      \
  X(void, TF_OpDefinitionBuilderAddAttr, (TF_OpDefinitionBuilder * builder, const char *spec))    \
  X(void, TF_OpDefinitionBuilderAddInput, (TF_OpDefinitionBuilder * builder, const char *spec))   \
  X(void, TF_OpDefinitionBuilderAddOutput, (TF_OpDefinitionBuilder * builder, const char *spec))  \
  X(void, TF_OpDefinitionBuilderSetIsStateful,                                                    \
    (TF_OpDefinitionBuilder * builder, bool is_stateful))                                         \
  X(void, TF_OpDefinitionBuilderSetShapeInferenceFunction,                                        \
    (TF_OpDefinitionBuilder * builder,                                                            \
     void (*infer)(TF_ShapeInferenceContext * inference, TF_Status * status)))                    \
  X(void, TF_ShapeInferenceContextSetUnknownShape,                                                \
    (TF_ShapeInferenceContext * inference, TF_Status * status))                                   \
  X(void, TF_RegisterOpDefinition, (TF_OpDefinitionBuilder * builder, TF_Status * status))        \
  X(TF_KernelBuilder *, TF_NewKernelBuilder,                                                      \
    (const char *op, const char *device, void *(*create)(TF_OpKernelConstruction * node),         \
     void (*compute)(void *kernel, TF_OpKernelContext *context), void (*destroy)(void *kernel)))  \
  X(void, TF_RegisterKernelBuilder,                                                               \
    (const char *name, TF_KernelBuilder *builder, TF_Status *status))                             \
  X(void, TF_OpKernelConstruction_Failure, (TF_OpKernelConstruction * node, TF_Status * status))  \
  X(void, TF_OpKernelConstruction_GetAttrSize,                                                    \
    (TF_OpKernelConstruction * node, const char *name, int32_t *out_count, int32_t *out_bytes,    \
     TF_Status *status))                                                                          \
  X(void, TF_OpKernelConstruction_GetAttrBool,                                                    \
    (TF_OpKernelConstruction * node, const char *name, unsigned char *out, TF_Status *status))    \
  X(void, TF_OpKernelConstruction_GetAttrBoolList,                                                \
    (TF_OpKernelConstruction * node, const char *name, unsigned char *out, int count,             \
     TF_Status *status))                                                                          \
  X(void, TF_OpKernelConstruction_GetAttrFloat,                                                   \
    (TF_OpKernelConstruction * node, const char *name, float *out, TF_Status *status))            \
  X(void, TF_OpKernelConstruction_GetAttrFloatList,                                               \
    (TF_OpKernelConstruction * node, const char *name, float *out, int count, TF_Status *status)) \
  X(void, TF_OpKernelConstruction_GetAttrInt64,                                                   \
    (TF_OpKernelConstruction * node, const char *name, int64_t *out, TF_Status *status))          \
  X(void, TF_OpKernelConstruction_GetAttrInt64List,                                               \
    (TF_OpKernelConstruction * node, const char *name, int64_t *out, int count,                   \
     TF_Status *status))                                                                          \
  X(void, TF_OpKernelConstruction_GetAttrType,                                                    \
    (TF_OpKernelConstruction * node, const char *name, TF_DataType *out, TF_Status *status))      \
  X(void, TF_OpKernelConstruction_GetAttrTypeList,                                                \
    (TF_OpKernelConstruction * node, const char *name, TF_DataType *out, int count,               \
     TF_Status *status))                                                                          \
  X(void, TF_OpKernelConstruction_GetAttrString,                                                  \
    (TF_OpKernelConstruction * node, const char *name, char *out, size_t bytes,                   \
     TF_Status *status))                                                                          \
  X(void, TF_OpKernelConstruction_GetAttrStringList,                                              \
    (TF_OpKernelConstruction * node, const char *name, char **out_starts, size_t *out_sizes,      \
     int count, void *storage, size_t bytes, TF_Status *status))                                  \
  X(void, TF_OpKernelContext_Failure, (TF_OpKernelContext * context, TF_Status * status))         \
  X(int, TF_NumInputs, (TF_OpKernelContext * context))                                            \
  X(void, TF_GetInput,                                                                            \
    (TF_OpKernelContext * context, int index, TF_Tensor **out_tensor, TF_Status *status))         \
  X(TF_Tensor *, TF_AllocateOutput,                                                               \
    (TF_OpKernelContext * context, int index, TF_DataType dtype, const int64_t *dims, int rank,   \
     size_t bytes, TF_Status *status))                                                            \
  X(void, TF_DeleteTensor, (TF_Tensor * tensor))                                                  \
  X(TF_DataType, TF_TensorType, (const TF_Tensor *tensor))                                        \
  X(int, TF_NumDims, (const TF_Tensor *tensor))                                                   \
  X(int64_t, TF_Dim, (const TF_Tensor *tensor, int axis))                                         \
  X(void *, TF_TensorData, (const TF_Tensor *tensor))

#endif  // SDK_FRAMEWORKS_TENSORFLOW_TENSORFLOW_API_H_
