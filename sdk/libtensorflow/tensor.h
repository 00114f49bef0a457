// TF_Tensor, and its conversion to and from opdock's tensors. Numbers are shared; strings are
// copied.
#ifndef SDK_LIBTENSORFLOW_TENSOR_H_
#define SDK_LIBTENSORFLOW_TENSOR_H_

#include "opdock/tensor.h"
#include "sdk/libtensorflow/status.h"

typedef struct TF_Tensor TF_Tensor;

enum { TENSOR_ALIGNMENT = 64 };

// A new reference. `tensor` may be null, which is an error.
OD_MUST_USE od_status tensor_to_core(const TF_Tensor *tensor, od_tensor **out_tensor);

// Like tensor_to_core, but later writes to `tensor` do not change the result.
OD_MUST_USE od_status tensor_snapshot(const TF_Tensor *tensor, od_tensor **out_tensor);

typedef enum sharing {
  SHARE_UNLESS_CONSTANT,  // For hosts, which may write to what they are given.
  SHARE_IF_ALIGNED,       // For kernels, which may use aligned vector loads.
  SHARE_NEVER
} sharing;

// Waits for a tensor that is on a device. A resource or variant can be passed on, but has no bytes.
OD_MUST_USE od_status tensor_from_core(const od_tensor *source, sharing rule,
                                       TF_Tensor **out_tensor);

// Numbers are not initialised; strings start empty, and are freed with the tensor.
OD_MUST_USE od_status tensor_allocate(od_dtype dtype, const int64_t *dims, int rank,
                                      TF_Tensor **out_tensor);

// Another TF_Tensor with the same memory.
OD_MUST_USE od_status tensor_share(const TF_Tensor *tensor, TF_Tensor **out_tensor);

TF_API size_t TF_DataTypeSize(od_dtype dtype);
TF_API void TF_DeleteTensor(TF_Tensor *tensor);

#endif  // SDK_LIBTENSORFLOW_TENSOR_H_
