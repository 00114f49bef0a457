// What is particular to CUDA about strided, optional, mutable and narrow arguments.
#include "opdock/plugin.h"
#include "tests/plugins/cuda/fixture.h"
#include "tests/plugins/cuda/framework.h"
#include "tests/plugins/gpu_common/views.h"

namespace odtest {
namespace {

using testing::ElementsAre;

class ArgumentsTest : public CudaTest {
 protected:
  Tensor Import(void *address, uint64_t bytes, const Dims &dims, const Dims &strides) {
    od_borrowed borrowed = {.struct_size = sizeof borrowed,
                            .dtype = OD_FLOAT32,
                            .shape = ShapeOf(dims),
                            .strides = strides.data(),
                            .stream = stream_};
    Require(cuda_->import_memory(stream_, address, bytes, &borrowed.span));
    od_tensor *tensor = nullptr;
    Require(od_tensor_borrow(&borrowed, &tensor));
    return Own(tensor);
  }

  // Defines the op Which, whose kernels each append their `user_data` to `ran_`.
  void DefineWhich(std::initializer_list<od_kernel_def> kernels) {
    const od_op_def op = {
        .struct_size = sizeof op, .name = "Which", .signature = "(x: float32) -> ()"};
    Require(od_context_register_op(context_.get(), &op));
    ran_.clear();
    for (od_kernel_def def : kernels) {
      def.struct_size = sizeof def;
      def.op = "Which";
      def.device = "cuda";
      def.compute = [](void *name, od_compute *) -> od_status {
        ran_ += static_cast<const char *>(name);
        return OD_OK;
      };
      Require(od_context_register_kernel(context_.get(), &def));
    }
  }

  static void *Named(const char *name) { return const_cast<char *>(name); }

  static inline std::string ran_;
};

TEST_F(ArgumentsTest, AKernelGetsMutableOptionalAndHostScalarInputs) {
  const Tensor pairs = OnDevice(Floats({4}, {1, 2, 3, 4}));
  const Tensor a = StridedView(pairs, OD_FLOAT32, 0, {2}, {2});
  const Tensor b = StridedView(pairs, OD_FLOAT32, 4, {2}, {2});
  ASSERT_OK(Try("AccumulatePair", {a, b, nullptr, Floats({}, {10})}));
  ASSERT_OK(Try("AccumulatePair", {a, b, Floats({2}, {100, 200}), Floats({}, {1})}));
  EXPECT_THAT(Values<float>(pairs), ElementsAre(112, 91, 214, 193));
}

TEST_F(ArgumentsTest, AGraphCapturesTheGatherOfAFrameworksStridedMemory) {
  Framework framework;
  CUstream native = Framework::NewStream();
  auto *memory = static_cast<float *>(framework.Upload({0, 1, 2, 3, 4, 5, 6, 7}, native));
  Framework::Download(memory, 1, native);
  const Tensor slice = Import(memory + 1, 24, {2, 2}, {4, 1});
  ASSERT_TRUE(Works(stream_));
  Tensor result;
  std::function<void()> negate = [&] { result = Run("Neg", {slice}); };
  // A copy through the host would be refused.
  test_driver_begin_capture(native);
  const auto call = [](void *body) -> od_status {
    (*static_cast<std::function<void()> *>(body))();
    return OD_OK;
  };
  ASSERT_OK(cuda_->with_native_stream(stream_, native, call, &negate));
  EXPECT_EQ(test_driver_end_capture(native, 1), 2);
  EXPECT_THAT(Framework::Download(cuda_->address(result->span), 4, native),
              ElementsAre(-1, -2, -5, -6));
  EXPECT_EQ(cuStreamDestroy(native), CUDA_SUCCESS);
}

TEST_F(ArgumentsTest, AViewOfManyAxesIsGatheredInSeveralLaunches) {
  constexpr int kRank = 17;
  std::vector<int32_t> values(1 << kRank), wanted(values.size());
  Dims strides(kRank);
  for (int axis = 0; axis < kRank; axis++) strides[axis] = 1 << axis;
  for (int32_t i = 0; i < 1 << kRank; i++) {
    values[i] = i;
    for (int bit = 0; bit < kRank; bit++) wanted[i] |= (i >> bit & 1) << (kRank - 1 - bit);
  }
  const Tensor whole = OnDevice(Ints({1 << kRank}, values));
  test_driver_fail("cuMemcpyDtoHAsync", CUDA_ERROR_INVALID_VALUE, 1);
  const Tensor reversed = Dense(StridedView(whole, OD_INT32, 0, Dims(kRank, 2), strides), stream_);
  test_driver_fail("", 0, 0);
  EXPECT_TRUE(Values<int32_t>(reversed) == wanted);
}

TEST_F(ArgumentsTest, AMisalignedTensorIsRefusedAndTheDeviceSurvives) {
  const Tensor whole = OnDevice(Floats({4}, {1, 2, 3, 4}));
  EXPECT_FAILS(Try("Neg", {StridedView(whole, OD_FLOAT32, 1, {2}, {1})}), OD_INVALID_ARGUMENT,
               "not aligned to its float32 elements");
  EXPECT_TRUE(Works(stream_));
}

TEST_F(ArgumentsTest, AKernelForANewerGpuIsPassedOver) {
  DefineWhich({{.priority = 3, .user_data = Named("10.0"), .compute_capability = 100},
               {.priority = 2, .user_data = Named("9.0"), .compute_capability = 90},
               {.priority = 1, .user_data = Named("any")}});
  ASSERT_OK(Try("Which", {Floats({1}, {1})}));
  EXPECT_EQ(ran_, "9.0");
}

TEST_F(ArgumentsTest, TheAlignmentOfAnImportIsThatOfItsAddress) {
  DefineWhich({{.priority = 2, .user_data = Named("aligned "), .alignment = 16},
               {.priority = 1, .user_data = Named("any ")}});
  Framework framework;
  auto *memory = static_cast<float *>(framework.Upload(std::vector<float>(8), nullptr));
  Framework::Download(memory, 1, nullptr);
  for (const int first : {0, 1, 4}) ASSERT_OK(Try("Which", {Import(memory + first, 8, {2}, {1})}));
  EXPECT_EQ(ran_, "aligned any aligned ");
}

TEST_F(ArgumentsTest, Float8ElementsMoveOnTheDevice) {
  const Tensor x = MakeTensor<uint8_t>(OD_FLOAT8_E4M3FN, {2, 3}, {1, 2, 3, 4, 5, 0xff});
  EXPECT_THAT(Values<uint8_t>(Run("Transpose", {x, Ints({2}, {1, 0})})),
              ElementsAre(1, 4, 2, 5, 3, 0xff));
  EXPECT_THAT(Values<uint8_t>(Run("Gather", {x, Ints({1}, {1})})), ElementsAre(4, 5, 0xff));
  EXPECT_THAT(Values<uint8_t>(Run("Slice", {x, Ints({2}, {0, 1}), Ints({2}, {2, 1})})),
              ElementsAre(2, 5));
}

}  // namespace
}  // namespace odtest
