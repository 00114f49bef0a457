// The kernel checks its arguments' dtypes and shapes, as any kernel on tvm-ffi must do for itself.
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/function.h>

#include "tests/benchmarks/peers/calls.h"

namespace {

namespace ffi = tvm::ffi;

constexpr DLDataType kFloat32 = {kDLFloat, 32, 1};

struct HostMemory {
  static void AllocData(DLTensor *tensor) { tensor->data = malloc(ffi::GetDataSize(*tensor)); }
  static void FreeData(DLTensor *tensor) { free(tensor->data); }
};

float *Elements(const ffi::TensorView &tensor) { return static_cast<float *>(tensor.data_ptr()); }

void AddInto(ffi::TensorView x, ffi::TensorView y, ffi::TensorView sum) {
  for (const ffi::TensorView *each : {&x, &y, &sum}) {
    TVM_FFI_ICHECK(each->dtype() == kFloat32 && each->ndim() == 1 && each->size(0) == x.size(0));
  }
  const float *first = Elements(x), *second = Elements(y);
  float *result = Elements(sum);
  for (int64_t i = 0, count = x.size(0); i < count; i++) result[i] = first[i] + second[i];
}

ffi::Tensor Add(ffi::TensorView x, ffi::TensorView y) {
  ffi::Tensor sum = ffi::Tensor::FromNDAlloc(HostMemory(), x.shape(), kFloat32, x.device());
  AddInto(x, y, sum);
  return sum;
}

ffi::Tensor Vector(float first) {
  ffi::Tensor tensor =
      ffi::Tensor::FromNDAlloc(HostMemory(), ffi::Shape{4}, kFloat32, DLDevice{kDLCPU, 0});
  for (int i = 0; i < 4; i++) Elements(tensor)[i] = first + static_cast<float>(i);
  return tensor;
}

TVM_FFI_STATIC_INIT_BLOCK() {
  ffi::Function::SetGlobal("AddInto", ffi::Function::FromTyped(AddInto));
  ffi::Function::SetGlobal("AddV2", ffi::Function::FromTyped(Add));
}

}  // namespace

float tvm_ffi_held(int count) {
  const ffi::Tensor x = Vector(1), y = Vector(10), sum = Vector(0);
  const ffi::Function add = ffi::Function::GetGlobalRequired("AddInto");
  for (int i = 0; i < count; i++) add(x, y, sum);
  return Elements(sum)[3];
}

float tvm_ffi_by_name(int count) {
  const ffi::Tensor x = Vector(1), y = Vector(10);
  ffi::Tensor sum = Vector(0);
  for (int i = 0; i < count; i++)
    sum = ffi::Function::GetGlobalRequired("AddV2")(x, y).cast<ffi::Tensor>();
  return Elements(sum)[3];
}
