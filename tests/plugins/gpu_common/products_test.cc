// Each way in which a backend may compute a product, on whole numbers, so the results are exact.
#include "tests/plugins/gpu_common/device_fixture.h"

namespace odtest {
namespace {

using Products = DeviceTest;

const Dims kOnes = {1, 1, 1, 1};

// Tiles with and without vector loads, and single rows.
TEST_F(Products, Matrices) {
  for (od_dtype dtype : kFloats) {
    for (auto [rows, depth, columns] :
         {std::tuple{68, 300, 132}, {67, 45, 30}, {1, 260, 72}, {3, 65, 35}}) {
      for (bool turns : {false, true}) {
        const bool turns_left = turns && rows > 3;
        EXPECT_TRUE(Agrees("BatchMatMulV2",
                           {Whole(turns_left ? Dims{2, depth, rows} : Dims{2, rows, depth}, dtype),
                            Whole(turns ? Dims{columns, depth} : Dims{depth, columns}, dtype)},
                           {od_attr_bool("adj_x", turns_left), od_attr_bool("adj_y", turns)}, 0));
      }
    }
  }
}

// The first is deep enough to be split, and has fewer channels than a tile has terms.
TEST_F(Products, Convolutions) {
  const Dims steps = {1, 2, 3, 1};
  const Attrs strided = {ListAttr("strides", steps), od_attr_string("padding", "SAME")};
  const Attrs dilated = {ListAttr("strides", kOnes), ListAttr("dilations", steps), strided[1]};
  for (od_dtype dtype : {OD_FLOAT32, OD_FLOAT16}) {
    const Tensor x = Whole({2, 9, 14, 24}, dtype), filter = Whole({5, 5, 12, 40}, dtype);
    for (const Attrs &attrs : {strided, dilated}) {
      EXPECT_TRUE(Agrees("Conv2D", {x, filter}, attrs, 0));
      EXPECT_TRUE(
          Agrees("Conv2D", {Whole({1, 19, 17, 3}, dtype), Whole({7, 2, 3, 65}, dtype)}, attrs, 0));
      EXPECT_TRUE(Agrees("DepthwiseConv2dNative", {x, Whole({3, 5, 24, 1}, dtype)}, attrs, 0));
    }
    const Tensor sizes = RunOp(context_, "Shape", {x});
    EXPECT_TRUE(
        Agrees("Conv2DBackpropInput", {sizes, filter, Whole({2, 5, 5, 40}, dtype)}, strided, 0));
  }
}

TEST_F(Products, Einsums) {
  const std::tuple<const char *, Dims, Dims> cases[] = {
      {"abc,cde->abde", {2, 3, 4}, {4, 5, 2}},
      {"ab,cb->ca", {3, 4}, {5, 4}},
      {"aecd,abcd->acbe", {2, 3, 4, 5}, {2, 6, 4, 5}},
      {"acbe,aecd->abcd", {2, 4, 6, 3}, {2, 3, 4, 5}},
      {"...ab,...bc->...ac", {2, 1, 3, 4}, {5, 4, 2}},
      {"aab,bc->acc", {3, 3, 4}, {4, 2}},
      {"ab,bc->ac", {3, 0}, {0, 2}}};
  for (od_dtype dtype : {OD_BFLOAT16, OD_INT32}) {
    for (const auto &[equation, a, b] : cases) {
      EXPECT_TRUE(Agrees("Einsum", {Whole(a, dtype), Whole(b, dtype)},
                         {od_attr_string("equation", equation)}, 0));
    }
    EXPECT_TRUE(
        Agrees("Einsum", {Whole({3, 4, 3}, dtype)}, {od_attr_string("equation", "aba->ba")}, 0));
  }
  EXPECT_FAILS(TryRun(context_, "Einsum", {Random({2, 3})}, {od_attr_string("equation", "ab->a")},
                      nullptr, stream_, OD_NO_FALLBACK),
               OD_NOT_FOUND, "the label b is summed in one input alone");
}

// Keras's mixed precision normalises in float32, between two Casts.
TEST_F(Products, BatchNormAndAResidualJoinAConvolution) {
  const Attrs window = {ListAttr("strides", kOnes), od_attr_string("padding", "SAME")};
  const std::pair<const char *, Dims> convolutions[] = {{"Conv2D", {3, 3, 32, 32}},
                                                        {"Conv2D", {1, 1, 32, 32}},
                                                        {"DepthwiseConv2dNative", {3, 3, 32, 1}}};
  for (od_dtype dtype : {OD_FLOAT32, OD_FLOAT16}) {
    for (const auto &[op, filter] : convolutions) {
      Graph graph(context_);
      const auto constant = [&](const char *name, const Tensor &value) {
        return graph.Const(name, value);
      };
      const od_output x = graph.Placeholder("x", {-1, 5, 5, 32}, dtype);
      od_output y = graph.Add("product", op, {x, constant("w", Whole(filter, dtype))}, window);
      if (dtype != OD_FLOAT32)
        y = graph.Add("wide", "Cast", {y}, {od_attr_type("DstT", OD_FLOAT32)});
      const Tensor variance = Floats({32}, std::vector<float>(32, 3.75F));
      y = graph.Add("norm", "FusedBatchNormV3",
                    {y, constant("scale", Whole({32}, OD_FLOAT32)),
                     constant("offset", Whole({32}, OD_FLOAT32)),
                     constant("mean", Whole({32}, OD_FLOAT32)), constant("variance", variance)},
                    {od_attr_bool("is_training", false), od_attr_float("epsilon", 0.25)});
      const od_output normalized = y;
      if (dtype != OD_FLOAT32) y = graph.Add("narrow", "Cast", {y}, {od_attr_type("DstT", dtype)});
      y = graph.Add("y", "Relu", {graph.Add("sum", "AddV2", {x, y})});
      const Tensor input = Whole({2, 5, 5, 32}, dtype);
      EXPECT_TRUE(Agrees(graph, {x}, {input}, y, 1)) << op;
      // A group must end in the product's dtype.
      EXPECT_TRUE(Agrees(graph, {x}, {input}, normalized, dtype == OD_FLOAT32 ? 1 : 3)) << op;
    }
  }
}

TEST_F(Products, ADenseLayersEinsumTakesItsBiasAndAResidual) {
  for (od_dtype dtype : {OD_FLOAT32, OD_FLOAT16}) {
    Graph graph(context_);
    const od_output x = graph.Placeholder("x", {-1, -1, 2, 8}, dtype);
    const od_output product =
        graph.Add("product", "Einsum", {x, graph.Const("w", Whole({2, 8, 2, 8}, dtype))},
                  {od_attr_string("equation", "abcd,cdef->abef")});
    const od_output biased =
        graph.Add("biased", "AddV2", {product, graph.Const("b", Whole({2, 8}, dtype))});
    const od_output y = graph.Add("y", "Relu", {graph.Add("sum", "AddV2", {biased, x})});
    for (const Dims &dims : {Dims{3, 7, 2, 8}, {1, 1, 2, 8}})
      EXPECT_TRUE(Agrees(graph, {x}, {Whole(dims, dtype)}, y, 1));
  }
}

}  // namespace
}  // namespace odtest
