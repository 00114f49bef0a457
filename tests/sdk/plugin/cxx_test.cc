// The C++ header, with its definitions registered by the test itself.
#include "opdock/opdock.hpp"
#include "tests/support/support.h"

namespace odtest {
namespace {

using testing::ElementsAre;

template <typename Class>
Context With(const char *signature, const od::Op &op = od::Op()) {
  Context context = MakeContext({}, {.thread_count = 3});
  const od_op_def op_def = op.def("Op", signature);
  const od_kernel_def kernel_def = od::Kernel<Class>().def("Op", "cpu", "", "", "", 0);
  Require(od_context_register_op(context.get(), &op_def));
  Require(od_context_register_kernel(context.get(), &kernel_def));
  return context;
}

class AddTransposed {
 public:
  explicit AddTransposed(od::Node node) : times_(node.attr<int8_t>("times")) {
    od::require(times_ != 0, "times must not be zero");
  }

  void operator()(od::Call call) const {
    od::dispatch<float, od::bfloat16>(call.input(0).dtype(), [&](auto zero) {
      using T = decltype(zero);
      const auto total = call.mutable_input<T>(0);
      const auto x = call.optional_input<T>(2);
      const auto offset = call.scalar<float>(1);
      call.parallel_for(total.dim(0), 1, [&](int64_t i) {
        for (int64_t j = 0; j < total.dim(-1); j++) {
          total(i, j) = total(i, j) + offset + (x ? static_cast<float>(times_) * (*x)(j, i) : 0);
        }
      });
    });
  }

 private:
  int8_t times_;
};

TEST(Cxx, AKernelIsAClass) {
  const Context context = With<AddTransposed>(
      "(total: mut T[m, n], offset: float32[], x: optional T[n, m]; T: real, times: int = 2) -> "
      "()");
  const Tensor total = Floats({2, 2}, {0, 0, 0, 0}), half = Floats({}, {0.5});
  ASSERT_OK(TryRun(context, "Op", {total, half, Floats({2, 2}, {1, 2, 3, 4})}));
  EXPECT_THAT(Values<float>(total), ElementsAre(2.5, 6.5, 4.5, 8.5));
  const Tensor one = MakeTensor<uint16_t>(OD_BFLOAT16, {1, 1}, {0x3f80});
  ASSERT_OK(TryRun(context, "Op", {one, half}));
  EXPECT_THAT(Values<uint16_t>(one), ElementsAre(0x3fc0));

  EXPECT_FAILS(TryRun(context, "Op", {Ints({1, 1}, {1}), half}), OD_UNIMPLEMENTED, "int32");
  EXPECT_FAILS(TryRun(context, "Op", {total, half}, {od_attr_int("times", 0)}), OD_INVALID_ARGUMENT,
               "must not be zero");
  EXPECT_FAILS(TryRun(context, "Op", {total, half}, {od_attr_int("times", 128)}),
               OD_INVALID_ARGUMENT, "times is out of range");
}

struct Throwing {
  void operator()(od::Call call) {
    const int32_t choice = call.scalar<int32_t>(0);
    call.parallel_for(100, 1, [&](int64_t i) {
      if (i == 77 && choice == 0) throw od::Error(OD_OUT_OF_RANGE, "100%s too far");
      if (i == 77 && choice == 1) throw std::logic_error("a mistake");
    });
    if (choice == 2) call.output<double>(0);
    call.output<float>(0)[0] = static_cast<float>(++calls);
  }
  int calls = 0;
};

TEST(Cxx, ExceptionsAreErrors) {
  const Context context =
      With<Throwing>("(choice: int32[]) -> (y: float32[])", od::Op().flags(OD_OP_STATEFUL));
  EXPECT_FAILS(TryRun(context, "Op", {Ints({}, {0})}), OD_OUT_OF_RANGE, "100%s too far");
  EXPECT_FAILS(TryRun(context, "Op", {Ints({}, {1})}), OD_INTERNAL, "a mistake");
  EXPECT_FAILS(TryRun(context, "Op", {Ints({}, {2})}), OD_INTERNAL, "float32 for float64");
  EXPECT_THAT(Values<float>(RunOp(context, "Op", {Ints({}, {3})})), ElementsAre(1));
}

TEST(Cxx, OnlyAConstKernelIsConcurrent) {
  static_assert(od::Kernel<AddTransposed>().def("", "", "", "", "", 0).flags ==
                OD_KERNEL_CONCURRENT);
  EXPECT_EQ(od::Kernel<Throwing>().def("", "", "", "", "", 0).flags, 0U);
}

void RefuseEmpty(od::Node node) {
  const od_shape x = node.input_shape(0);
  od::require(x.rank < 0 || x.dims[0] != 0, "x is empty");
}

struct Positives {
  void operator()(od::Call call) const {
    std::vector<float> kept;
    for (const float each : call.input<float>(0)) {
      if (each > 0) kept.push_back(each);
    }
    std::copy(kept.begin(), kept.end(),
              call.allocate_output<float>(0, {static_cast<int64_t>(kept.size())}).begin());
  }
};

TEST(Cxx, AKernelMaySizeItsOutputAndAnOpMayHaveAShapeFunction) {
  const Context context =
      With<Positives>("(x: float32[n]) -> (y: float32[?])", od::Op().shape<RefuseEmpty>());
  EXPECT_THAT(Values<float>(RunOp(context, "Op", {Floats({3}, {1, -2, 3})})), ElementsAre(1, 3));
  EXPECT_FAILS(TryRun(context, "Op", {Floats({0}, {})}), OD_INVALID_ARGUMENT, "x is empty");
}

}  // namespace
}  // namespace odtest
