// Every op of a backend against the portable kernels, on sizes that leave tiles partly filled.
#include <cmath>

#include "plugins/gpu_common/ops.h"
#include "tests/plugins/gpu_common/device_fixture.h"

namespace odtest {
namespace {

using Kernels = DeviceTest;

constexpr od_dtype kNumbers[] = {OD_FLOAT32, OD_INT32, OD_INT64};
constexpr od_dtype kDtypes[] = {OD_FLOAT32, OD_INT32, OD_INT64, OD_BOOL};

const std::vector<float> kSpecial = {0, 1, -1, 0.5, -2.5, 3, 50, -100, INFINITY, -INFINITY, NAN};

Tensor Scalar(int32_t value) { return Ints({}, {value}); }

TEST_F(Kernels, Unary) {
  for (const char *op :
       {"Abs",      "Ceil",  "Cos",       "Elu",  "Erf",     "Exp",   "Floor",      "IsFinite",
        "IsInf",    "IsNan", "LeakyRelu", "Log",  "Log1p",   "Neg",   "Reciprocal", "Relu",
        "Relu6",    "Round", "Rsqrt",     "Selu", "Sigmoid", "Sign",  "Sin",        "Softplus",
        "Softsign", "Sqrt",  "Square",    "Tanh", "Erfc",    "Expm1", "std.Gelu"}) {
    EXPECT_TRUE(Agrees(op, {Random({3, 343})}));
    EXPECT_TRUE(Agrees(op, {Floats({11}, kSpecial)}));
  }
  for (od_dtype dtype : {OD_INT32, OD_INT64}) {
    for (const char *op : {"Abs", "Neg", "Relu", "Relu6", "Sign", "Square"}) {
      EXPECT_TRUE(Agrees(op, {Random({67}, dtype)}));
    }
  }
  EXPECT_TRUE(Agrees("LogicalNot", {Random({1031}, OD_BOOL)}));
}

TEST_F(Kernels, Binary) {
  for (const char *op :
       {"Add", "AddV2", "Sub", "Mul", "RealDiv", "Maximum", "Minimum", "SquaredDifference", "Equal",
        "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual"}) {
    for (od_dtype dtype : kNumbers) {
      EXPECT_TRUE(Agrees(op, {Random({1030}, dtype), Random({1030}, dtype)}));
      EXPECT_TRUE(Agrees(op, {Random({3, 1, 7}, dtype), Random({5, 1}, dtype)}));
    }
    EXPECT_TRUE(Agrees(op, {Floats({11, 1}, kSpecial), Floats({11}, kSpecial)}));
  }
  for (const char *op : {"Pow", "DivNoNan", "FloorDiv", "FloorMod"}) {
    EXPECT_TRUE(Agrees(op, {Random({301}), Random({})}));
    EXPECT_TRUE(Agrees(op, {Floats({11, 1}, kSpecial), Floats({11}, kSpecial)}, {}, 1e-4));
  }
  for (const char *op : {"LogicalAnd", "LogicalOr", "Equal"}) {
    EXPECT_TRUE(Agrees(op, {Random({9, 7}, OD_BOOL), Random({7}, OD_BOOL)}));
  }
  EXPECT_TRUE(Agrees("AddN", {Random({99}), Random({99}), Random({99})}));
  for (const char *format : {"NHWC", "NCHW"}) {
    EXPECT_TRUE(Agrees("BiasAdd", {Random({2, 5, 3, 5}), Random({5})},
                       {od_attr_string("data_format", format)}));
  }
}

// A new op is tested as soon as it is listed.
TEST_F(Kernels, EveryListedElementwiseOp) {
  const auto check = [&](const std::string &op, const std::string &constraints, size_t arity) {
    if (op == "Cast") return;  // It needs an attribute.
    for (od_dtype dtype : kDtypes) {
      const bool is_listed = constraints.empty()
                                 ? dtype == OD_BOOL
                                 : constraints.find(od_dtype_name(dtype)) != std::string::npos;
      if (!is_listed) continue;
      std::vector<Tensor> inputs = {Random({3, 43}, dtype)};
      // A negative integer exponent is an error.
      if (arity == 2)
        inputs.push_back(dtype == OD_BOOL ? Random({43}, dtype)
                                          : RunOp(context_, "Abs", {Random({43}, dtype)}));
      EXPECT_TRUE(Agrees(op.c_str(), inputs));
    }
  };
#define UNARY(op, constraints, ...) check(#op, constraints, 1)
#define BINARY(op, constraints, ...) check(#op, constraints, 2)
  GPU_UNARY_OPS(UNARY);
  GPU_BINARY_OPS(BINARY);
}

TEST_F(Kernels, SelectAndCast) {
  for (od_dtype dtype : kDtypes) {
    const Tensor x = Random({5, 7}, dtype);
    EXPECT_TRUE(Agrees("Select", {Random({5}, OD_BOOL), x, Random({5, 7}, dtype)}));
    EXPECT_TRUE(Agrees("SelectV2", {Random({7}, OD_BOOL), x, Random({5, 1}, dtype)}));
    for (od_dtype target : kDtypes)
      EXPECT_TRUE(Agrees("Cast", {x}, {od_attr_type("DstT", target)}));
  }
}

TEST_F(Kernels, Reductions) {
  const std::vector<std::vector<int32_t>> choices = {{2}, {0}, {1}, {0, 2}, {0, 1, 2}, {}};
  for (const std::vector<int32_t> &axes : choices) {
    for (od_dtype dtype : kNumbers) {
      for (const char *op : {"Sum", "Mean", "Max", "Min"}) {
        EXPECT_TRUE(Agrees(op, {Random({3, 37, 70}, dtype), Axes(axes)}, {}, 1e-4));
      }
      EXPECT_TRUE(Agrees("Prod", {Random({2, 3, 2}, dtype), Axes(axes)}));
    }
    for (const char *op : {"All", "Any"}) {
      EXPECT_TRUE(Agrees(op, {Random({2, 3, 3}, OD_BOOL), Axes(axes)}));
    }
  }
  EXPECT_TRUE(Agrees("Sum", {Random({200003}, OD_INT32), Scalar(0)}));
  EXPECT_TRUE(Agrees("Sum", {Random({0, 3}), Scalar(0)}));
  EXPECT_TRUE(Agrees("Max", {Floats({11}, kSpecial), Scalar(0)}));
  for (const char *op : {"ArgMax", "ArgMin"}) {
    for (od_dtype dtype : kNumbers) {
      for (int32_t axis : {0, 1}) EXPECT_TRUE(Agrees(op, {Random({5, 700}, dtype), Scalar(axis)}));
    }
  }
  for (const char *op : {"Softmax", "LogSoftmax"}) {
    for (const Dims &dims : {Dims{70, 3}, {3, 33}, {2, 2500}})
      EXPECT_TRUE(Agrees(op, {Random(dims)}));
  }
}

TEST_F(Kernels, RunningSums) {
  for (od_dtype dtype : {OD_FLOAT32, OD_INT64}) {
    for (int32_t axis : {0, 1, 2}) {
      const Attrs order = {od_attr_bool("exclusive", axis == 1), od_attr_bool("reverse", axis > 0)};
      EXPECT_TRUE(Agrees("Cumsum", {Whole({5, 70, 301}, dtype), Scalar(axis)}, order, 0));
    }
    EXPECT_TRUE(Agrees("Cumsum", {Whole({33000, 33}, dtype), Scalar(0)}, {}, 0));
  }
}

TEST_F(Kernels, Products) {
  for (bool left : {false, true}) {
    for (bool right : {false, true}) {
      EXPECT_TRUE(Agrees("MatMul",
                         {Random(left ? Dims{45, 67} : Dims{67, 45}),
                          Random(right ? Dims{130, 45} : Dims{45, 130})},
                         {od_attr_bool("transpose_a", left), od_attr_bool("transpose_b", right)},
                         1e-4));
    }
  }
  for (od_dtype dtype : kNumbers) {
    EXPECT_TRUE(Agrees("MatMul", {Random({3, 0}, dtype), Random({0, 2}, dtype)}));
    EXPECT_TRUE(Agrees("BatchMatMulV2", {Random({2, 1, 5, 19}, dtype), Random({3, 19, 4}, dtype)},
                       {}, 1e-4));
  }
}

TEST_F(Kernels, Windows) {
  const Dims one = {1, 1, 1, 1};
  for (const std::string format : {"NHWC", "NCHW"}) {
    const auto in_order = [&](int64_t n, int64_t h, int64_t w, int64_t c) {
      return format == "NHWC" ? Dims{n, h, w, c} : Dims{n, c, h, w};
    };
    const Tensor x = Random(in_order(2, 9, 12, 6));
    const Dims steps = in_order(1, 2, 3, 1);
    const od_attr layout = od_attr_string("data_format", format.c_str());
    for (const char *padding : {"SAME", "VALID"}) {
      const od_attr pad = od_attr_string("padding", padding);
      const Attrs strided = {layout, pad, ListAttr("strides", steps)};
      const Attrs dilated = {layout, pad, ListAttr("strides", one), ListAttr("dilations", steps)};
      for (const Attrs &attrs : {strided, dilated}) {
        EXPECT_TRUE(Agrees("Conv2D", {x, Random({3, 2, 6, 70})}, attrs, 1e-4));
        EXPECT_TRUE(Agrees("Conv2D", {x, Random({2, 3, 2, 6})}, attrs, 1e-4));
        EXPECT_TRUE(Agrees("DepthwiseConv2dNative", {x, Random({3, 3, 6, 2})}, attrs, 1e-4));
      }
      const Tensor filter = Random({3, 3, 6, 5});
      const Tensor sizes = RunOp(context_, "Shape", {x});
      const Tensor gradient = RunOp(context_, "Conv2D", {x, filter}, strided);
      EXPECT_TRUE(Agrees("Conv2DBackpropInput", {sizes, filter, gradient}, strided, 1e-3));
      const Dims window = in_order(1, 3, 2, 1);
      for (const char *op : {"MaxPool", "AvgPool"}) {
        EXPECT_TRUE(Agrees(op, {x}, {layout, pad, strided[2], ListAttr("ksize", window)}));
      }
    }
    const Dims channels = in_order(1, 1, 1, 3);
    EXPECT_TRUE(Agrees("MaxPool", {x},
                       {layout, od_attr_string("padding", "VALID"), ListAttr("ksize", channels),
                        ListAttr("strides", channels)}));
    const Tensor variance = RunOp(context_, "Square", {Random({6})});
    for (const char *op : {"FusedBatchNorm", "FusedBatchNormV3"}) {
      for (bool training : {false, true}) {
        EXPECT_TRUE(Agrees(op, {x, Random({6}), Random({6}), Random({6}), variance},
                           {layout, od_attr_bool("is_training", training)}, 1e-4));
      }
    }
  }
  for (const char *op : {"ResizeBilinear", "ResizeNearestNeighbor"}) {
    for (const char *mode : {"align_corners", "half_pixel_centers"}) {
      EXPECT_TRUE(Agrees(op, {Random({2, 5, 8, 3}), Axes({13, 4})}, {od_attr_bool(mode, true)}));
    }
  }
}

TEST_F(Kernels, Movement) {
  const Tensor margins = Ints({3, 2}, {1, 0, 2, 1, 0, 3});
  for (od_dtype dtype : {OD_FLOAT32, OD_FLOAT16, OD_INT32, OD_INT64, OD_BOOL}) {
    const Tensor x = Random({3, 35, 6}, dtype);
    const Tensor image = Random({1, 2, 4, 8}, dtype);
    const std::tuple<const char *, std::vector<Tensor>, Attrs> cases[] = {
        {"Transpose", {x, Axes({0, 2, 1})}, {}},
        {"Transpose", {x, Axes({2, 0, 1})}, {}},
        {"Transpose", {x, Axes({1, 0, 2})}, {}},
        {"BroadcastTo", {Random({5, 1}, dtype), Axes({2, 5, 3})}, {}},
        {"ConcatV2", {x, Random({3, 35, 1}, dtype), Scalar(-1)}, {}},
        {"DepthToSpace", {image}, {od_attr_int("block_size", 2)}},
        {"SpaceToDepth", {image}, {od_attr_int("block_size", 2)}},
        {"Fill", {Axes({3, 5}), Random({}, dtype)}, {}},
        {"Gather", {x, Axes({2, 0, 2})}, {}},
        {"GatherV2", {x, Ints({3, 1}, {5, 0, 3}), Scalar(2)}, {od_attr_int("batch_dims", 1)}},
        {"GatherNd", {x, Ints({2, 2}, {2, 34, 0, 7})}, {}},
        {"GatherNd",
         {x, Ints({2, 2}, {2, 35, 1, 7})},
         {od_attr_string("bad_indices_policy", "IGNORE")}},
        {"MatrixBandPart", {x, Scalar(2), Scalar(-1)}, {}},
        {"OneHot",
         {Ints({2, 2}, {0, -1, 3, 2}), Scalar(3), Random({}, dtype), Random({}, dtype)},
         {od_attr_int("axis", 1)}},
        {"MirrorPad", {x, margins}, {od_attr_string("mode", "REFLECT")}},
        {"Pad", {x, margins}, {}},
        {"PadV2", {x, margins, Random({}, dtype)}, {}},
        {"OnesLike", {x}, {}},
        {"ZerosLike", {x}, {}},
        {"Pack", {x, x}, {od_attr_int("axis", 1)}},
        {"Unpack", {x}, {od_attr_int("num", 3)}},
        {"ReverseV2", {x, Axes({0, 2})}, {}},
        {"Slice", {x, Axes({1, 3, 1}), Axes({2, -1, 3})}, {}},
        {"Split", {Scalar(2), x}, {od_attr_int("num_split", 2)}},
        {"SplitV", {x, Axes({1, -1}), Scalar(1)}, {od_attr_int("num_split", 2)}},
        {"StridedSlice", {x, Axes({2, 30}), Axes({0, 2}), Axes({-1, -3})}, {}},
        {"Tile", {x, Axes({2, 1, 3})}, {}},
    };
    for (const auto &[op, inputs, attrs] : cases) EXPECT_TRUE(Agrees(op, inputs, attrs));
  }
}

TEST_F(Kernels, TakeViewsThatStartAtAnyElement) {
  for (od_dtype dtype : kDtypes) {
    od_tensor *view = nullptr;
    ASSERT_OK(
        od_tensor_view(MoveTo(Random({600}, dtype), stream_).get(), 3, ShapeOf({2, 257}), &view));
    const Tensor x = Own(view);
    EXPECT_TRUE(Agrees("Equal", {x, Random({2, 257}, dtype)}));
    EXPECT_TRUE(Agrees("Transpose", {x, Axes({1, 0})}));
    EXPECT_TRUE(Agrees(dtype == OD_BOOL ? "All" : "Max", {x, Scalar(1)}));
  }
}

}  // namespace
}  // namespace odtest
