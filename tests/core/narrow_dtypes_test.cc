// The float8 and 4-bit dtypes in the core.
#include "tests/core/lazy_device.h"
#include "tests/support/graphs.h"
#include "tests/support/host_ops.h"

namespace odtest {
namespace {

using testing::ElementsAre;

Tensor Bytes(od_dtype dtype, int64_t count, const std::vector<uint8_t> &bytes) {
  return MakeTensor(dtype, {count}, bytes);
}

od_status Idle(od_compute * /*call*/) { return OD_OK; }

TEST(NarrowDtypes, PackedElementsShareBytes) {
  const Tensor x = Bytes(OD_UINT4, 5, {0x21, 0x43, 0x05});
  EXPECT_EQ(od_tensor_bytes(x.get()), 3U);
  od_tensor *view = nullptr;
  ASSERT_OK(od_tensor_view(x.get(), 2, ShapeOf({2}), &view));
  EXPECT_THAT(Values<uint8_t>(Own(view)), ElementsAre(0x43));
  EXPECT_FAILS(od_tensor_view(x.get(), 1, ShapeOf({2}), &view), OD_INVALID_ARGUMENT, "byte");
}

TEST(NarrowDtypes, GoToADeviceAndBack) {
  const Context context = MakeContext({});
  AddLazyDevice(context);
  od_stream *stream = nullptr;
  Require(od_context_stream(context.get(), "lazy", &stream));
  for (const Tensor &x : {Bytes(OD_INT4, 5, {1, 2, 3}), Bytes(OD_FLOAT8_E8M0FNU, 3, {1, 2, 3})}) {
    od_tensor *moved = nullptr;
    ASSERT_OK(od_tensor_move_to(x.get(), stream, &moved));
    EXPECT_THAT(Values<uint8_t>(Own(moved)), ElementsAre(1, 2, 3));
  }
}

TEST(NarrowDtypes, AKernelGetsAPackedOneOnlyIfItIsNamed) {
  const Context context = MakeContext({});
  Require(AddOp(context, "Op", "(x: T; T: type) -> ()"));
  Require(AddKernel(context, "Op", Idle));
  EXPECT_OK(TryRun(context, "Op", {Bytes(OD_FLOAT8_E5M2, 1, {1})}));
  EXPECT_FAILS(TryRun(context, "Op", {Bytes(OD_INT4, 2, {1})}), OD_NOT_FOUND, "packed");
  Require(AddKernel(context, "Op", Idle, {.constraints = "T: packed"}));
  EXPECT_OK(TryRun(context, "Op", {Bytes(OD_INT4, 2, {1})}));
}

TEST(NarrowDtypes, CodeThatWasBuiltBeforeThemNeverGetsOne) {
  const Context context = MakeContext({});
  const Tensor x = Bytes(OD_FLOAT8_E4M3FN, 1, {1});
  const od_op_def old_op = {offsetof(od_op_def, gradient), "Old", "(x: T; T: type) -> ()"};
  Require(od_context_register_op(context.get(), &old_op));
  Require(AddKernel(context, "Old", Idle));
  EXPECT_FAILS(TryRun(context, "Old", {x}), OD_INVALID_ARGUMENT, "ABI 1.0", "float8_e4m3fn");

  Require(AddOp(context, "New", "(x: T; T: type) -> ()"));
  const od_kernel_def old_kernel = {.struct_size = offsetof(od_kernel_def, device_memory),
                                    .op = "New",
                                    .device = OD_DEVICE_CPU,
                                    .compute = [](void *, od_compute *call) { return Idle(call); }};
  Require(od_context_register_kernel(context.get(), &old_kernel));
  EXPECT_OK(TryRun(context, "New", {Floats({1}, {1})}));
  EXPECT_FAILS(TryRun(context, "New", {x}), OD_NOT_FOUND, "ABI 1.0");
}

TEST(NarrowDtypes, AnAttributeKeepsItsName) {
  const Context context = MakeContext({});
  Require(AddOp(context, "Op", "(x: int4; int4: type) -> ()"));
  Require(AddKernel(context, "Op", Idle));
  EXPECT_OK(TryRun(context, "Op", {Floats({1}, {1})}));
}

TEST(NarrowDtypes, TheOlderGroupsDoNotGrow) {
  const Context context = MakeContext({});
  Require(AddOp(context, "Op", "(x: T; T: plain) -> ()"));
  Require(AddKernel(context, "Op", Idle));
  EXPECT_FAILS(TryRun(context, "Op", {Bytes(OD_FLOAT8_E5M2, 1, {1})}), OD_INVALID_ARGUMENT,
               "float8_e5m2");
}

}  // namespace
}  // namespace odtest
