#include <algorithm>
#include <random>

#include "tests/support/graphs.h"
#include "tests/support/host_ops.h"

namespace odtest {
namespace {

using testing::ElementsAre;

od_borrowed Lend(void *data, const Dims &dims, int *releases) {
  return {.struct_size = sizeof(od_borrowed),
          .dtype = OD_FLOAT32,
          .shape = ShapeOf(dims),
          .data = data,
          .release = [](void *count) { ++*static_cast<int *>(count); },
          .user_data = releases};
}

Tensor Borrow(const od_borrowed &borrowed) {
  od_tensor *tensor = nullptr;
  Require(od_tensor_borrow(&borrowed, &tensor));
  return Own(tensor);
}

TEST(Tensor, IsAlignedAndRowMajor) {
  const Tensor tensor = Floats({2, 3, 1}, {1, 2, 3, 4, 5, 6});
  EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor->data) % 64, 0U);
  EXPECT_THAT(Dims(tensor->strides, tensor->strides + 3), ElementsAre(3, 1, 1));
  EXPECT_EQ(tensor->count, 6);
  EXPECT_NE(Floats({0, 3}, {})->data, nullptr);
}

TEST(Tensor, RefusesShapesThatCannotExist) {
  const auto allocate = [](od_dtype dtype, const Dims &dims) {
    od_tensor *tensor = nullptr;
    return od_tensor_allocate(nullptr, dtype, ShapeOf(dims), &tensor);
  };
  EXPECT_FAILS(allocate(OD_FLOAT32, {2, -1}), OD_INVALID_ARGUMENT, "[2,?]");
  EXPECT_FAILS(allocate(OD_FLOAT32, {-7}), OD_INVALID_ARGUMENT, "negative");
  EXPECT_FAILS(allocate(OD_FLOAT32, Dims(33, 1)), OD_INVALID_ARGUMENT, "rank of 33");
  EXPECT_FAILS(allocate(OD_FLOAT32, {1LL << 40, 1LL << 40}), OD_RESOURCE_EXHAUSTED, "limit");
  EXPECT_FAILS(allocate(OD_FLOAT32, {0, 1LL << 40, 1LL << 40}), OD_RESOURCE_EXHAUSTED);
  EXPECT_FAILS(allocate(OD_FLOAT64, {1LL << 61}), OD_RESOURCE_EXHAUSTED);
  EXPECT_FAILS(allocate(12, {1}), OD_INVALID_ARGUMENT, "12");
}

TEST(Tensor, ReleasesBorrowedMemoryOnceAfterItsLastView) {
  float data[] = {1, 2, 3, 4};
  int releases = 0;
  Tensor tensor = Borrow(Lend(data, {4}, &releases));
  od_tensor *view = nullptr;
  ASSERT_OK(od_tensor_view(tensor.get(), 1, ShapeOf({1, 2}), &view));
  EXPECT_EQ(view->data, data + 1);
  tensor.reset();
  EXPECT_EQ(releases, 0);
  od_tensor_release(view);
  EXPECT_EQ(releases, 1);
}

TEST(Tensor, ReleasesBorrowedMemoryOnceWhenItIsRefused) {
  alignas(4) char bytes[8] = {};
  int releases = 0;
  od_tensor *tensor = nullptr;
  const Dims dims = {1};
  od_borrowed borrowed = Lend(bytes + 1, dims, &releases);
  EXPECT_FAILS(od_tensor_borrow(&borrowed, &tensor), OD_INVALID_ARGUMENT, "aligned to 4");
  borrowed.data = nullptr;
  EXPECT_FAILS(od_tensor_borrow(&borrowed, &tensor), OD_INVALID_ARGUMENT, "null");
  EXPECT_EQ(releases, 2);
}

TEST(Tensor, BorrowedMemoryOutlivesTheGraphAndIsNeverOverwritten) {
  float data[] = {1, 2};
  int releases = 0;
  Session session;
  {
    Graph graph(MakeArithmeticContext());
    const od_output x = graph.Placeholder("x", {2});
    const od_output c = graph.Const("c", Borrow(Lend(data, {2}, &releases)));
    session = Session(graph, {x}, {graph.Add("y", "Plus", {c, x})});
  }
  EXPECT_THAT(Values<float>(session.Run({Floats({2}, {10, 20})})[0]), ElementsAre(11, 22));
  EXPECT_THAT(data, ElementsAre(1, 2));
  EXPECT_EQ(releases, 0);
  session = Session();
  EXPECT_EQ(releases, 1);
}

TEST(Tensor, GathersAnyStrides) {
  std::mt19937 random(7);
  std::vector<float> memory(401);
  for (size_t i = 0; i < memory.size(); i++) memory[i] = static_cast<float>(i) - 200;
  for (int round = 0; round < 200; round++) {
    Dims dims(3);
    Dims strides(3);
    for (int axis = 0; axis < 3; axis++) {
      dims[axis] = static_cast<int64_t>(random() % 4);
      strides[axis] = static_cast<int64_t>(random() % 21) - 10;
    }
    std::vector<float> expected;
    for (int64_t i = 0; i < dims[0] * dims[1] * dims[2]; i++) {
      const int64_t offset = i / (dims[1] * dims[2]) * strides[0] +
                             i / dims[2] % dims[1] * strides[1] + i % dims[2] * strides[2];
      expected.push_back(static_cast<float>(offset));
    }
    int releases = 0;
    od_borrowed borrowed = Lend(&memory[200], dims, &releases);
    borrowed.strides = strides.data();
    EXPECT_EQ(Values<float>(Borrow(borrowed)), expected);
  }
}

TEST(Tensor, OwnsItsStrings) {
  const std::string binary("a\0b", 3);
  const Tensor target = Strings({3}, {"x", "y", "z"});
  ASSERT_OK(od_tensor_copy_elements(target.get(), 1, Strings({2}, {"", binary}).get(), 0, 2));
  EXPECT_THAT(StringValues(target), ElementsAre("x", "", binary));
  ASSERT_OK(od_tensor_zero(target.get()));
  EXPECT_THAT(StringValues(target), ElementsAre("", "", ""));
}

TEST(Tensor, RefusesRangesOutsideItAndWritesToReadOnlyMemory) {
  const Tensor tensor = Floats({3}, {1, 2, 3});
  od_tensor *view = nullptr;
  EXPECT_FAILS(od_tensor_view(tensor.get(), 2, ShapeOf({2}), &view), OD_OUT_OF_RANGE);
  EXPECT_FAILS(od_tensor_view(tensor.get(), -1, ShapeOf({1}), &view), OD_OUT_OF_RANGE);
  EXPECT_FAILS(od_tensor_copy_elements(tensor.get(), 0, Ints({1}, {1}).get(), 0, 1),
               OD_INVALID_ARGUMENT, "int32");
  int releases = 0;
  const Dims dims = {3};
  od_borrowed borrowed = Lend(tensor->data, dims, &releases);
  borrowed.flags = OD_TENSOR_READ_ONLY;
  EXPECT_FAILS(od_tensor_zero(Borrow(borrowed).get()), OD_FAILED_PRECONDITION, "read-only");
}

}  // namespace
}  // namespace odtest
