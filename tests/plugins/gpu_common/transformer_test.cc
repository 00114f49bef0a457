// The layers of a transformer, against the portable kernels.
#include <cmath>

#include "tests/plugins/gpu_common/device_fixture.h"

namespace odtest {
namespace {

using Transformer = DeviceTest;

TEST_F(Transformer, Norms) {
  for (od_dtype dtype : {OD_FLOAT32, OD_BFLOAT16}) {
    for (int64_t length : {0, 7, 384, 9000}) {
      const Tensor x = Random({3, length}, dtype), scale = Random({length}, dtype);
      EXPECT_TRUE(Agrees("std.LayerNorm", {x, scale, Random({length}, dtype)}));
      EXPECT_TRUE(Agrees("std.RmsNorm", {x, length > 7 ? scale : nullptr}));
    }
  }
  const Tensor far_from_zero =
      RunOp(context_, "AddV2", {Whole({2, 64}, OD_FLOAT32), Floats({}, {30000})});
  EXPECT_TRUE(Agrees("std.LayerNorm", {far_from_zero, nullptr, nullptr}));
}

TEST_F(Transformer, RotaryEmbedding) {
  const Tensor positions = As(OD_INT64, Ints({1, 3}, {8, 0, 5}));
  for (od_dtype dtype : {OD_FLOAT32, OD_FLOAT16}) {
    const Tensor cosines = Random({9, 3}, dtype), sines = Random({9, 3}, dtype);
    EXPECT_TRUE(
        Agrees("std.RotaryEmbedding", {Random({2, 4, 3, 6}, dtype), cosines, sines, positions}));
    EXPECT_TRUE(Agrees(
        "std.RotaryEmbedding",
        {Random({2, 3, 14}, dtype), Random({2, 3, 2}, dtype), Random({2, 3, 2}, dtype), nullptr},
        {od_attr_int("num_heads", 2), od_attr_int("rotary_embedding_dim", 4),
         od_attr_bool("interleaved", true)}));
  }
  const Tensor cache = Random({8, 3});
  const Tensor queued =
      RunOp(context_, "std.RotaryEmbedding", {Random({2, 4, 3, 6}), cache, cache, positions}, {},
            stream_, OD_NO_FALLBACK);
  EXPECT_FAILS(od_stream_synchronize(stream_), OD_INVALID_ARGUMENT, "position_ids");
}

TEST_F(Transformer, Attention) {
  for (od_dtype dtype : {OD_FLOAT32, OD_FLOAT16}) {
    for (auto [depth, value_depth] : {std::pair{20, 72}, {5, 3}}) {
      const Tensor query = Random({2, 4, 70, depth}, dtype),
                   key = Random({2, 2, 130, depth}, dtype);
      const Tensor value = Random({2, 2, 130, value_depth}, dtype);
      EXPECT_TRUE(Agrees("std.Attention", {query, key, value, nullptr, nullptr},
                         {od_attr_bool("is_causal", true)}, 1e-4));
      EXPECT_TRUE(
          Agrees("std.Attention",
                 {query, key, value, Random({2, 1, 1, 130}, OD_BOOL), Random({4, 70, 1}, dtype)},
                 {od_attr_float("softcap", 3), od_attr_float("mask_value", -2)}, 1e-4));
    }
  }
  const auto one_query = [&](int64_t keys, int64_t value_depth, const Tensor &mask) {
    return Agrees("std.Attention",
                  {Random({1, 1, 1, 4}), Random({1, 1, keys, 4}), Random({1, 1, keys, value_depth}),
                   mask, nullptr},
                  {}, 1e-4);
  };
  EXPECT_TRUE(one_query(17000, 4, nullptr));
  EXPECT_TRUE(one_query(0, 4, nullptr));
  EXPECT_TRUE(one_query(3, 0, nullptr));
  EXPECT_TRUE(one_query(3, 4, As(OD_BOOL, Ints({}, {0}))));
}

TEST_F(Transformer, AttentionTakesInTheTransposesOfItsHeads) {
  Graph graph(context_);
  const od_output order = graph.Const("order", Axes({0, 2, 1, 3}));
  Outputs feeds, operands;
  for (const std::string name : {"query", "key", "value"}) {
    feeds.push_back(graph.Placeholder(name, {2, -1, 3, 8}));
    operands.push_back(graph.Add(name + "_heads", "Transpose", {feeds.back(), order}));
  }
  const od_output y =
      graph.Add("y", "Transpose", {graph.Add("attention", "std.Attention", operands), order});
  EXPECT_TRUE(Agrees(graph, feeds,
                     {Random({2, 5, 3, 8}), Random({2, 9, 3, 8}), Random({2, 9, 3, 8})}, y, 1));
}

}  // namespace
}  // namespace odtest
