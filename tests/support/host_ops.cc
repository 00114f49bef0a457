#include "tests/support/host_ops.h"

namespace odtest {
namespace {

template <typename Function>
void Delete(void *function) {
  delete static_cast<Function *>(function);
}

const float *FloatInput(const od_compute *call, int index) {
  return static_cast<const float *>(call->inputs[index]->data);
}

template <typename Element>
od_status FillOutput(od_compute *call, Element element) {
  auto *output = static_cast<float *>(call->outputs[0]->data);
  for (int64_t i = 0; i < call->outputs[0]->count; i++) output[i] = element(i);
  return OD_OK;
}

od_status SameShapes(od_node *node) {
  if (od_shapes_compatible(od_node_input_shape(node, 0), od_node_input_shape(node, 1))) {
    return LikeFirstInput(node);
  }
  return od_errorf(OD_INVALID_ARGUMENT, "the shapes differ");
}

od_status CreateScale(od_node *node, ComputeFn *compute) {
  const auto by = static_cast<float>(od_node_float(node, "by"));
  *compute = [by](od_compute *call) {
    return FillOutput(call, [&](int64_t i) { return by * FloatInput(call, 0)[i]; });
  };
  return OD_OK;
}

od_status OnesShape(od_node *node) {
  const od_tensor *count = od_node_input_value(node, 0);
  const int64_t size = count ? *static_cast<int32_t *>(count->data) : int32_t{OD_UNKNOWN_DIM};
  return od_node_set_output_shape(node, 0, od_shape_of(1, &size));
}

}  // namespace

od_status AddOp(const Context &context, const char *name, const char *signature,
                const ShapeFn &shape, uint32_t flags) {
  od_op_def def = {sizeof def, name, signature};
  def.flags = flags;
  if (shape) {
    def.shape = [](void *closure, od_node *node) {
      return (*static_cast<ShapeFn *>(closure))(node);
    };
    def.user_data = new ShapeFn(shape);
    def.release = Delete<ShapeFn>;
  }
  return od_context_register_op(context.get(), &def);
}

od_status AddKernelFactory(const Context &context, const char *op, const CreateFn &create,
                           od_kernel_def def) {
  def.struct_size = sizeof def;
  def.op = op;
  if (!def.device) def.device = OD_DEVICE_CPU;
  def.create = [](void *closure, od_node *node, void **out_kernel) -> od_status {
    ComputeFn compute;
    OD_TRY((*static_cast<CreateFn *>(closure))(node, &compute));
    *out_kernel = new ComputeFn(compute);
    return OD_OK;
  };
  def.compute = [](void *kernel, od_compute *call) {
    return (*static_cast<ComputeFn *>(kernel))(call);
  };
  def.destroy = Delete<ComputeFn>;
  def.user_data = new CreateFn(create);
  def.release = Delete<CreateFn>;
  return od_context_register_kernel(context.get(), &def);
}

od_status AddKernel(const Context &context, const char *op, const ComputeFn &compute,
                    od_kernel_def def) {
  const auto create = [compute](od_node *, ComputeFn *out) {
    *out = compute;
    return OD_OK;
  };
  return AddKernelFactory(context, op, create, def);
}

od_status LikeFirstInput(od_node *node) { return od_shape_like_first_input(nullptr, node); }

Context MakeArithmeticContext(od_context_options options) {
  Context context = MakeContext({}, options);
  const od_kernel_def in_place = {.flags = OD_KERNEL_CONCURRENT, .in_place = "x"};
  Require(AddOp(context, "Plus", "(x: float32, y: float32) -> (z: float32)", SameShapes));
  const auto plus = [](od_compute *call) {
    return FillOutput(call,
                      [&](int64_t i) { return FloatInput(call, 0)[i] + FloatInput(call, 1)[i]; });
  };
  Require(AddKernel(context, "Plus", plus, in_place));

  Require(AddOp(context, "Scale", "(x: float32; by: float = 2) -> (y: float32)", LikeFirstInput));
  Require(AddKernelFactory(context, "Scale", CreateScale, in_place));

  const auto scalar = [](od_node *node) { return od_node_set_output_shape(node, 0, ShapeOf({})); };
  Require(AddOp(context, "SizeOf", "(x: T; T: type) -> (size: int32)", scalar,
                OD_OP_READS_SHAPES_ONLY));
  const auto size_of = [](od_compute *call) {
    *static_cast<int32_t *>(call->outputs[0]->data) = static_cast<int32_t>(call->inputs[0]->count);
    return OD_OK;
  };
  Require(AddKernel(context, "SizeOf", size_of, {.device = OD_DEVICE_ANY, .host_memory = "size"}));

  Require(AddOp(context, "Ones", "(count: int32) -> (y: float32)", OnesShape));
  const auto ones = [](od_compute *call) { return FillOutput(call, [](int64_t) { return 1.0F; }); };
  Require(AddKernel(context, "Ones", ones));
  return context;
}

}  // namespace odtest
