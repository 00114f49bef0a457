// RmsNorm by hand, in TensorFlow's C++ interface.
#include <tensorflow/core/framework/common_shape_fns.h>
#include <tensorflow/core/framework/op.h>
#include <tensorflow/core/framework/op_kernel.h>

#include "tests/sdk/frameworks/benchmark/rms_norm.h"

namespace tf = tensorflow;

class ByHand : public tf::OpKernel {
 public:
  explicit ByHand(tf::OpKernelConstruction *node) : OpKernel(node) {
    OP_REQUIRES_OK(node, node->GetAttr("epsilon", &epsilon_));
  }

  void Compute(tf::OpKernelContext *call) override {
    const tf::Tensor &x = call->input(0), &gamma = call->input(1);
    OP_REQUIRES(call,
                gamma.dims() == 1 && x.dims() && x.dim_size(x.dims() - 1) == gamma.dim_size(0),
                absl::InvalidArgumentError("the sizes differ"));
    tf::Tensor *y = nullptr;
    OP_REQUIRES_OK(call, call->allocate_output(0, x.shape(), &y));
    RmsNorm(x.flat<float>().data(), gamma.flat<float>().data(), y->flat<float>().data(),
            x.NumElements(), gamma.NumElements(), epsilon_);
  }

 private:
  float epsilon_ = 0;
};

REGISTER_OP("ByHand")
    .Input("x: T")
    .Input("gamma: T")
    .Output("y: T")
    .Attr("T: {float, double}")
    .Attr("epsilon: float = 1e-6")
    .SetShapeFn(tf::shape_inference::UnchangedShape);
REGISTER_KERNEL_BUILDER(Name("ByHand").Device("CPU").TypeConstraint<float>("T"), ByHand);
