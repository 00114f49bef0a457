// Strided, mutable, aligned and narrow arguments, and workspace, on every backend.
#include <algorithm>
#include <numeric>

#include "opdock/plugin.h"
#include "tests/plugins/gpu_common/device_fixture.h"
#include "tests/plugins/gpu_common/views.h"

namespace odtest {
namespace {

using testing::ElementsAre;
using Bytes = std::vector<uint8_t>;

Bytes RandomBytes(size_t count, std::mt19937 &random) {
  Bytes bytes(count);
  for (uint8_t &byte : bytes) byte = static_cast<uint8_t>(random());
  return bytes;
}

class Arguments : public DeviceTest {
 protected:
  static void Define(const char *op, const char *signature) {
    const od_op_def def = {.struct_size = sizeof def, .name = op, .signature = signature};
    Require(od_context_register_op(context_.get(), &def));
  }

  static void Implement(const char *op, od_compute_fn compute, od_kernel_def def = {}) {
    def.struct_size = sizeof def;
    def.op = op;
    def.device = stream_->device->kind;
    def.compute = compute;
    Require(od_context_register_kernel(context_.get(), &def));
  }

  static Tensor Upload(od_dtype dtype, const Dims &dims, const Bytes &bytes) {
    od_tensor *tensor = nullptr;
    Require(od_tensor_from_data(dtype, ShapeOf(dims), bytes.data(), &tensor));
    return MoveTo(Own(tensor), stream_);
  }
};

// A layout whose elements do not coincide, with its axes in any order and gaps between them.
struct Layout {
  Layout(int64_t rank, int64_t longest, std::mt19937 &random) : dims(rank), strides(rank) {
    Dims order(rank);
    std::iota(order.rbegin(), order.rend(), 0);
    if (random() % 2) std::shuffle(order.begin(), order.end(), random);
    extent = 1 + static_cast<int64_t>(random() % 3 == 0);
    for (const int64_t axis : order) {
      dims[axis] = longest == 2 ? 2 : 1 + static_cast<int64_t>(random() % longest);
      strides[axis] = extent;
      extent = extent * dims[axis] + static_cast<int64_t>(random() % 3) * 2;
    }
  }

  // Of each element, in row-major order.
  Dims Offsets() const {
    Dims offsets = {0};
    for (size_t axis = 0; axis < dims.size(); axis++) {
      Dims next;
      for (const int64_t offset : offsets) {
        for (int64_t i = 0; i < dims[axis]; i++) next.push_back(offset + i * strides[axis]);
      }
      offsets = next;
    }
    return offsets;
  }

  Dims dims, strides;
  int64_t extent;
};

TEST_F(Arguments, StridedViewsAreGatheredAndScatteredAtAnyByte) {
  Define("Overwrite", "(target: mut T, source: T; T: type) -> ()");
  Implement("Overwrite", [](void *, od_compute *call) {
    auto *target = const_cast<od_tensor *>(call->inputs[0]);
    return od_tensor_copy_elements(target, 0, call->inputs[1], 0, target->count);
  });
  std::mt19937 random(1);
  for (const od_dtype dtype : {OD_UINT8, OD_BFLOAT16, OD_FLOAT32, OD_INT64, OD_COMPLEX128}) {
    const size_t size = od_dtype_size(dtype);
    for (int round = 0; round < 12; round++) {
      const Layout layout = round ? Layout(1 + round % 3, 12, random) : Layout(9, 2, random);
      const size_t first = round % 2 ? random() % 300 : size * (random() % 4);
      SCOPED_TRACE(testing::Message() << od_dtype_name(dtype) << ", round " << round);
      Bytes memory = RandomBytes(first + layout.extent * size + 5, random), gathered;
      const Tensor whole = Upload(OD_UINT8, {static_cast<int64_t>(memory.size())}, memory);
      const Tensor view = StridedView(whole, dtype, first, layout.dims, layout.strides);
      const Dims offsets = layout.Offsets();
      const Bytes written = RandomBytes(offsets.size() * size, random);
      for (size_t i = 0; i < written.size(); i++) {
        uint8_t &byte = memory[first + offsets[i / size] * size + i % size];
        gathered.push_back(std::exchange(byte, written[i]));
      }
      ASSERT_EQ(Values<uint8_t>(MoveTo(view, stream_)), gathered);
      ASSERT_OK(TryRun(context_, "Overwrite", {view, Upload(dtype, layout.dims, written)}, {},
                       nullptr, stream_, OD_NO_FALLBACK));
      ASSERT_EQ(Values<uint8_t>(whole), memory);
    }
  }
}

TEST_F(Arguments, AnOpReadsATransposedOrBroadcastView) {
  const Tensor whole = MoveTo(Floats({6}, {1, 2, 3, 4, 5, 6}), stream_);
  const auto negate = [&](const Dims &dims, const Dims &strides) {
    const Tensor view = StridedView(whole, OD_FLOAT32, 0, dims, strides);
    return Values<float>(RunOp(context_, "Neg", {view}, {}, stream_, OD_NO_FALLBACK));
  };
  EXPECT_THAT(negate({3, 2}, {1, 3}), ElementsAre(-1, -4, -2, -5, -3, -6));
  EXPECT_THAT(negate({2, 2}, {2, 0}), ElementsAre(-1, -1, -3, -3));
}

TEST_F(Arguments, AKernelThatNeedsAlignmentIsPassedOverForAView) {
  static std::string ran;
  Define("Aligned", "(x: float32) -> ()");
  Implement("Aligned",
            [](void *, od_compute *) -> od_status {
              ran += "aligned ";
              return OD_OK;
            },
            {.priority = OD_PRIORITY_DEFAULT + 1, .alignment = 16});
  Implement("Aligned",
            [](void *, od_compute *) -> od_status {
              ran += "any ";
              return OD_OK;
            },
            {.priority = OD_PRIORITY_DEFAULT});
  const Tensor whole = MoveTo(Random({16}), stream_);
  for (const uint64_t offset : {0, 4, 16, 24}) {
    const Tensor view = StridedView(whole, OD_FLOAT32, offset, {4}, {1});
    ASSERT_OK(TryRun(context_, "Aligned", {view}, {}, nullptr, stream_, OD_NO_FALLBACK));
  }
  EXPECT_EQ(ran, "aligned any aligned any ");
}

TEST_F(Arguments, EachWorkspaceOfACallIsItsOwn) {
  Define("Swap", "(a: float32[n], b: float32[n]) -> (c: float32[n], d: float32[n])");
  Implement("Swap", [](void *, od_compute *call) -> od_status {
    const int64_t count = call->inputs[0]->count;
    Tensor rooms[2];
    for (int i = 0; i < 2; i++) {
      od_borrowed room = {.struct_size = sizeof room,
                          .dtype = OD_FLOAT32,
                          .shape = od_tensor_shape(call->inputs[i]),
                          .stream = call->stream};
      OD_TRY(od_compute_workspace(call, od_tensor_bytes(call->inputs[i]), &room.span));
      od_tensor *tensor = nullptr;
      OD_TRY(od_tensor_borrow(&room, &tensor));
      rooms[i] = Own(tensor);
      OD_TRY(od_tensor_copy_elements(tensor, 0, call->inputs[i], 0, count));
    }
    OD_TRY(od_tensor_copy_elements(call->outputs[0], 0, rooms[1].get(), 0, count));
    return od_tensor_copy_elements(call->outputs[1], 0, rooms[0].get(), 0, count);
  });
  // The second call reuses the first one's workspace before anything has waited.
  std::vector<Tensor> first, second;
  const Tensor a = Floats({2}, {1, 2}), b = Floats({2}, {3, 4});
  ASSERT_OK(TryRun(context_, "Swap", {a, b}, {}, &first, stream_, OD_NO_FALLBACK));
  ASSERT_OK(TryRun(context_, "Swap", {b, a}, {}, &second, stream_, OD_NO_FALLBACK));
  EXPECT_THAT(Values<float>(first[0]), ElementsAre(3, 4));
  EXPECT_THAT(Values<float>(first[1]), ElementsAre(1, 2));
  EXPECT_THAT(Values<float>(second[0]), ElementsAre(1, 2));
}

TEST_F(Arguments, NarrowDtypesAreUploadedReshapedAndDownloaded) {
  std::mt19937 random(2);
  for (const od_dtype dtype :
       {OD_FLOAT8_E4M3FN, OD_FLOAT8_E5M2, OD_FLOAT8_E8M0FNU, OD_FLOAT4_E2M1FN, OD_INT4, OD_UINT4}) {
    Bytes bytes = RandomBytes(od_dtype_is_packed(dtype) ? 8 : 15, random);
    bytes.back() &= 0x0f;  // The last byte of 15 packed elements is half used.
    const Tensor x = Upload(dtype, {3, 5}, bytes);
    EXPECT_EQ(x->span.length, bytes.size());
    const Tensor y = RunOp(context_, "Reshape", {x, Axes({5, 3})}, {}, stream_, OD_NO_FALLBACK);
    EXPECT_EQ(y->stream, stream_);
    EXPECT_THAT(DimsOf(y), ElementsAre(5, 3));
    EXPECT_EQ(Values<uint8_t>(y), bytes);
    if (!od_dtype_is_packed(dtype)) continue;
    EXPECT_FAILS(
        TryRun(context_, "Transpose", {x, Axes({1, 0})}, {}, nullptr, stream_, OD_NO_FALLBACK),
        OD_NOT_FOUND, od_dtype_name(dtype));
  }
}

}  // namespace
}  // namespace odtest
