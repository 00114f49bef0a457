// RmsNorm by hand, in ONNX Runtime's C++ interface.
#define ORT_API_MANUAL_INIT
#include <onnxruntime_lite_custom_op.h>

#include "tests/sdk/frameworks/benchmark/rms_norm.h"

using Floats = Ort::Custom::Tensor<float>;

struct ByHand {
  ByHand(const OrtApi *, const OrtKernelInfo *node)
      : epsilon(Ort::ConstKernelInfo(node).GetAttribute<float>("epsilon")) {}

  Ort::Status Compute(const Floats &x, const Floats &gamma, Floats &y) {
    if (x.Shape().empty() || x.Shape().back() != gamma.NumberOfElement()) {
      return Ort::Status("the sizes differ", ORT_INVALID_ARGUMENT);
    }
    RmsNorm(x.Data(), gamma.Data(), y.Allocate(x.Shape()), x.NumberOfElement(),
            gamma.NumberOfElement(), epsilon);
    return Ort::Status(nullptr);
  }

  float epsilon;
};

extern "C" OrtStatus *RegisterCustomOps(OrtSessionOptions *options, const OrtApiBase *entry) {
  Ort::InitApi(entry->GetApi(ORT_API_VERSION));
  static auto *const domain = new Ort::CustomOpDomain("by_hand");
  domain->Add(Ort::Custom::CreateLiteCustomOp<ByHand>("RmsNorm", "CPUExecutionProvider"));
  Ort::UnownedSessionOptions(options).Add(*domain);
  return nullptr;
}
