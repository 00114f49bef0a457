// The part of TensorFlow's C interface for ops and kernels that the bridge uses. Its objects are
// opaque here, and its numbers for dtypes and codes are opdock's.
#ifndef SDK_FRAMEWORKS_TENSORFLOW_TENSORFLOW_API_H_
#define SDK_FRAMEWORKS_TENSORFLOW_TENSORFLOW_API_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// clang-format off
#define TENSORFLOW_LIST_READER(X, kind, type)                                                      \
  X(void, TF_OpKernelConstruction_GetAttr##kind,                                                   \
    (void *node, const char *name, type *out, void *status))                                       \
  X(void, TF_OpKernelConstruction_GetAttr##kind##List,                                             \
    (void *node, const char *name, type *out, int count, void *status))

#define TENSORFLOW_FUNCTIONS(X)                                                                    \
  X(void *, TF_NewStatus, (void))                                                                  \
  X(void, TF_DeleteStatus, (void *status))                                                         \
  X(void, TF_SetStatus, (void *status, int32_t code, const char *message))                         \
  X(int32_t, TF_GetCode, (const void *status))                                                     \
  X(const char *, TF_Message, (const void *status))                                                \
                                                                                                   \
  X(void *, TF_NewOpDefinitionBuilder, (const char *name))                                         \
  X(void, TF_OpDefinitionBuilderAddAttr, (void *builder, const char *spec))                        \
  X(void, TF_OpDefinitionBuilderAddInput, (void *builder, const char *spec))                       \
  X(void, TF_OpDefinitionBuilderAddOutput, (void *builder, const char *spec))                      \
  X(void, TF_OpDefinitionBuilderSetIsStateful, (void *builder, bool is_stateful))                  \
  X(void, TF_OpDefinitionBuilderSetShapeInferenceFunction,                                         \
    (void *builder, void (*infer)(void *inference, void *status)))                                 \
  X(void, TF_ShapeInferenceContextSetUnknownShape, (void *inference, void *status))                \
  X(void, TF_RegisterOpDefinition, (void *builder, void *status))                                  \
  X(void *, TF_NewKernelBuilder, (const char *op, const char *device, void *create,                \
                                  void (*compute)(void *kernel, void *context),                    \
                                  void (*destroy)(void *kernel)))                                  \
  X(void, TF_RegisterKernelBuilder, (const char *name, void *builder, void *status))               \
                                                                                                   \
  X(void, TF_OpKernelConstruction_Failure, (void *node, void *status))                             \
  X(void, TF_OpKernelConstruction_GetAttrSize,                                                     \
    (void *node, const char *name, int32_t *out_count, int32_t *out_bytes, void *status))          \
  TENSORFLOW_LIST_READER(X, Bool, unsigned char)                                                   \
  TENSORFLOW_LIST_READER(X, Float, float)                                                          \
  TENSORFLOW_LIST_READER(X, Int64, int64_t)                                                        \
  TENSORFLOW_LIST_READER(X, Type, int32_t)                                                         \
  X(void, TF_OpKernelConstruction_GetAttrString,                                                   \
    (void *node, const char *name, char *out, size_t bytes, void *status))                         \
  X(void, TF_OpKernelConstruction_GetAttrStringList,                                               \
    (void *node, const char *name, char **out_starts, size_t *out_sizes, int count, void *storage, \
     size_t bytes, void *status))                                                                  \
                                                                                                   \
  X(void, TF_OpKernelContext_Failure, (void *context, void *status))                               \
  X(int, TF_NumInputs, (void *context))                                                            \
  X(void, TF_GetInput, (void *context, int index, void **out_tensor, void *status))                \
  X(void *, TF_AllocateOutput, (void *context, int index, int32_t dtype, const int64_t *dims,      \
                                int rank, size_t bytes, void *status))                             \
  X(void, TF_DeleteTensor, (void *tensor))                                                         \
  X(int32_t, TF_TensorType, (const void *tensor))                                                  \
  X(int, TF_NumDims, (const void *tensor))                                                         \
  X(int64_t, TF_Dim, (const void *tensor, int axis))                                               \
  X(void *, TF_TensorData, (const void *tensor))
// clang-format on

#endif  // SDK_FRAMEWORKS_TENSORFLOW_TENSORFLOW_API_H_
