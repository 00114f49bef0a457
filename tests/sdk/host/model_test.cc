#include "opdock/model.h"

#include <random>

#include "tests/support/graphdef_writer.h"
#include "tests/support/graphs.h"
#include "tests/support/host_ops.h"

namespace odtest {
namespace {

using testing::ElementsAre;

class Model : public testing::Test {
 protected:
  od_status TryImport(const std::string &bytes) {
    od_graph *graph = nullptr;
    OD_TRY(od_graphdef_import(context_.get(), bytes.data(), bytes.size(), &graph));
    graph_ = Graph(graph);
    return OD_OK;
  }

  static std::string Constant(od_dtype dtype, const Dims &dims, const std::string &values) {
    const std::string tensor = NumberField(1, dtype) + BytesField(2, ShapeProto(dims)) + values;
    return NodeDef("c", "Const", {},
                   {{"dtype", TypeAttr(dtype)}, {"value", BytesField(8, tensor)}});
  }

  Tensor Decode(od_dtype dtype, const Dims &dims, const std::string &values) {
    Require(TryImport(Constant(dtype, dims, values)));
    return Session(graph_, {}, {graph_.Find("c")}).Run({})[0];
  }

  od_status Load(const std::string &content) {
    const std::string path = MakeTempFolder() + "/model.pb";
    WriteFile(path, content);
    od_model *model = nullptr;
    OD_TRY(od_model_load(context_.get(), path.c_str(), nullptr, &model));
    od_model_release(model);
    return OD_OK;
  }

  Context context_ = MakeArithmeticContext();
  Graph graph_{context_};
  std::string sample_ = NodeDef("y", "Plus", {"scaled:0", "c", "^x"}) +
                        NodeDef("scaled", "Scale", {"x"}, {{"by", FloatAttr(0.5)}}) +
                        PlaceholderDef("x", OD_FLOAT32, {-1}) +
                        ConstDef("c", Floats({2}, {10, 20})) +
                        NodeDef("unused", "NoSuchOp", {"y:3"}, {{"sizes", IntsAttr({1, -2})}});
};

TEST_F(Model, RunsNodesThatComeInAnyOrder) {
  ASSERT_OK(TryImport(sample_));
  const Session session(graph_, {graph_.Find("x")}, {graph_.Find("y")});
  EXPECT_THAT(Values<float>(session.Run({Floats({2}, {2, 4})})[0]), ElementsAre(11, 22));
  EXPECT_EQ(od_operation_control_input_count(graph_.Find("y").operation), 1);
  EXPECT_EQ(od_operation_attr(graph_.Find("unused").operation, "sizes")->value.integers[1], -2);
}

TEST_F(Model, RepeatsTheLastListedValue) {
  EXPECT_THAT(Values<float>(Decode(OD_FLOAT32, {5}, FloatField(5, 1) + FloatField(5, 2))),
              ElementsAre(1, 2, 2, 2, 2));
  EXPECT_THAT(Values<int8_t>(Decode(OD_INT8, {3}, BytesField(7, Varint(-3) + Varint(4)))),
              ElementsAre(-3, 4, 4));
  EXPECT_THAT(Values<uint16_t>(Decode(OD_FLOAT16, {2}, NumberField(13, 0x3c00))),
              ElementsAre(0x3c00, 0x3c00));
  EXPECT_THAT(Values<double>(Decode(OD_FLOAT64, {2}, "")), ElementsAre(0, 0));
  EXPECT_THAT(Values<float>(Decode(OD_COMPLEX64, {2}, BytesField(9, BytesOf<float>({1, 2})))),
              ElementsAre(1, 2, 1, 2));
  EXPECT_THAT(StringValues(Decode(OD_STRING, {3}, BytesField(8, "a") + BytesField(8, "bc"))),
              ElementsAre("a", "bc", "bc"));
}

TEST_F(Model, RefusesFlawedGraphsAndNamesTheFlaw) {
  EXPECT_FAILS(TryImport(Constant(OD_FLOAT32, {2}, BytesField(4, "abc"))), OD_INVALID_ARGUMENT,
               "node 'c'", "attribute 'value'", "3 bytes");
  EXPECT_FAILS(TryImport(Constant(OD_INT32, {1}, BytesField(7, "\1\2"))), OD_INVALID_ARGUMENT,
               "too many");
  EXPECT_FAILS(TryImport(Constant(OD_INT32, {1 << 20, 1 << 20}, "")), OD_RESOURCE_EXHAUSTED,
               "2 GiB");
  EXPECT_FAILS(TryImport(NodeDef("a", "Scale", {"b"})), OD_INVALID_ARGUMENT, "node 'a'", "'b'");
  EXPECT_FAILS(TryImport(sample_ + sample_), OD_INVALID_ARGUMENT, "already");
  EXPECT_FAILS(TryImport(sample_.substr(0, sample_.size() - 1)), OD_INVALID_ARGUMENT, "cut short");
}

TEST_F(Model, MindsAnUnsupportedDtypeOnlyWhenItIsNeeded) {
  const od_dtype quantized = 12;
  ASSERT_OK(TryImport(Constant(quantized, {1}, "")));
  EXPECT_FAILS(Session().Create(graph_, {}, {graph_.Find("c")}), OD_INVALID_ARGUMENT,
               "unsupported dtype 12");
}

TEST_F(Model, ReadsAnOldPlaceholdersEmptyShapeAsUnknown) {
  for (const auto &[producer, shape] : {std::pair{21, "float32[*]"}, {22, "float32[]"}}) {
    ASSERT_OK(
        TryImport(PlaceholderDef("x", OD_FLOAT32, {}) + BytesField(4, NumberField(1, producer))));
    EXPECT_EQ(graph_.Infer(graph_.Find("x")), shape);
  }
}

TEST_F(Model, NamesFilesOfOtherKinds) {
  const std::pair<std::string, const char *> files[] = {
      {"", "an empty file"},
      {"\xef\xbb\xbfnode {\r\n  name: \"x\"\r\n}\r\n", "a text proto"},
      {NumberField(1, 8) + BytesField(2, "pytorch") + BytesField(7, BytesField(2, "g")), "ONNX"},
      {std::string("\x1c\0\0\0TFL3", 8), "TFLite"},
      {"\x89HDF\r\n\x1a\n", "Keras"},
      {"PK\3\4....metadata.json", "Keras"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
      {"\x80\x02\x01garbage", "not a binary GraphDef"},
  };
  for (const auto &[content, kind] : files) {
    EXPECT_FAILS(Load(content), OD_INVALID_ARGUMENT, "model.pb", kind);
  }
  EXPECT_OK(Load(sample_));
  od_model *model = nullptr;
  EXPECT_FAILS(od_model_load(context_.get(), "absent.pb", nullptr, &model), OD_NOT_FOUND,
               "absent.pb");
}

TEST_F(Model, SurvivesDamage) {
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 3000; round++) {
    std::string damaged = sample_;
    damaged[random() % damaged.size()] = static_cast<char>(random());
    od_status status = TryImport(damaged);
    od_operation *x = od_graph_find(graph_.get(), "x");
    od_operation *y = od_graph_find(graph_.get(), "y");
    if (!status) status = Session().Create(graph_, {{x, 0}}, {{y, 0}});
    refused += status != nullptr;
    od_status_free(status);
  }
  EXPECT_GT(refused, 1000);
  EXPECT_LT(refused, 3000);
}

}  // namespace
}  // namespace odtest
