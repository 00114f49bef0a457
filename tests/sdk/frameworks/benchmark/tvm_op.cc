// Adding vectors of floats, as functions for tvm-ffi.
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/function.h>

#include <cstdlib>

namespace ffi = tvm::ffi;

struct Heap {
  static void AllocData(DLTensor *tensor) { tensor->data = std::malloc(ffi::GetDataSize(*tensor)); }
  static void FreeData(DLTensor *tensor) { std::free(tensor->data); }
};

static void AddInto(ffi::TensorView x, ffi::TensorView y, ffi::TensorView sum) {
  TVM_FFI_ICHECK(x.numel() == y.numel() && x.numel() == sum.numel());
  const auto *a = static_cast<const float *>(x.data_ptr());
  const auto *b = static_cast<const float *>(y.data_ptr());
  for (int64_t i = 0; i < x.numel(); i++) static_cast<float *>(sum.data_ptr())[i] = a[i] + b[i];
}

static ffi::Tensor Add(ffi::TensorView x, ffi::TensorView y) {
  ffi::Tensor sum = ffi::Tensor::FromNDAlloc(Heap(), x.shape(), x.dtype(), x.device());
  AddInto(x, y, sum);
  return sum;
}

TVM_FFI_DLL_EXPORT_TYPED_FUNC(add, Add);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(add_into, AddInto);
