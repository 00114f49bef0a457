#include "opdock/model.h"

#include <filesystem>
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

TEST_F(Model, ReadsStringsThatArePackedAsContent) {
  const std::string longer(200, 'x');
  const std::string content = Varint(2) + Varint(0) + Varint(200) + "ab" + longer;
  EXPECT_THAT(StringValues(Decode(OD_STRING, {3}, BytesField(4, content))),
              ElementsAre("ab", "", longer));
  for (const std::string &flawed : {content + "x", content.substr(0, 100), Varint(200) + "\x80"}) {
    EXPECT_FAILS(TryImport(Constant(OD_STRING, {3}, BytesField(4, flawed))), OD_INVALID_ARGUMENT,
                 "bytes of content");
  }
  EXPECT_FAILS(TryImport(Constant(OD_STRING, {1 << 30}, BytesField(4, content))),
               OD_INVALID_ARGUMENT, "bytes of content");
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

// Bit by bit, from the definition.
std::string MaskedChecksum(const std::string &bytes) {
  uint32_t crc = ~0u;
  for (const char byte : bytes) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
  }
  crc = ~crc;
  return BytesOf<uint32_t>({(crc >> 15 | crc << 17) + 0xa282ead8});
}

std::string MapEntry(int field, const std::string &key, const std::string &value) {
  return BytesField(field, BytesField(1, key) + BytesField(2, value));
}

// y = f(x, w), where the function f multiplies, and the variable w is [3, 4].
class SavedModel : public testing::Test {
 protected:
  SavedModel() {
    const std::string real = TypeAttr(OD_FLOAT32);
    const auto argument = [](int field, const char *name) {
      return BytesField(field, BytesField(1, name) + NumberField(3, OD_FLOAT32));
    };
    const auto types = [](int count) {
      return BytesField(1,
                        NumberField(6, OD_FLOAT32) + (count > 1 ? NumberField(6, OD_FLOAT32) : ""));
    };
    const std::string function =
        BytesField(1, BytesField(1, "f") + argument(2, "a") + argument(2, "b") + argument(3, "c")) +
        BytesField(3, BytesField(1, "m") + BytesField(2, "Mul") + BytesField(3, "a") +
                          BytesField(3, "b")) +
        MapEntry(4, "c", "m:z:0");
    const std::string graph =
        PlaceholderDef("x", OD_FLOAT32, {2}) +
        NodeDef("w", "VariableV2", {}, {{"dtype", real}, {"shape", ShapeAttr({2})}}) +
        NodeDef(
            "y", "PartitionedCall", {"x", "w"},
            {{"Tin", types(2)}, {"Tout", types(1)}, {"f", BytesField(10, BytesField(1, "f"))}}) +
        ConstDef("keys", Strings({1}, {"weight"})) + ConstDef("slices", Strings({1}, {""})) +
        NodeDef("read", "RestoreV2", {"keys", "keys", "slices"}) +
        NodeDef("restore", "Assign", {"w", "read"}) + BytesField(2, BytesField(1, function));
    const std::string signature =
        MapEntry(1, "in", BytesField(1, "x:0")) + MapEntry(2, "out", BytesField(1, "y:0"));
    std::filesystem::create_directory(folder_ + "/variables");
    WriteFile(folder_ + "/saved_model.pb",
              BytesField(2, BytesField(2, graph) + BytesField(3, BytesField(3, "restore")) +
                                MapEntry(5, "serving_default", signature)));
    WriteCheckpoint({2}, BytesOf<float>({3, 4}));
  }

  void WriteCheckpoint(const Dims &dims, const std::string &data) {
    std::string table;
    const auto add_block = [&](const std::map<std::string, std::string> &entries) {
      std::string block;
      for (const auto &[key, value] : entries) {
        block.append(Varint(0))
            .append(Varint(key.size()))
            .append(Varint(value.size()))
            .append(key)
            .append(value);
      }
      block += BytesOf<uint32_t>({0, 1});
      std::string handle = Varint(table.size()) + Varint(block.size());
      table += block + '\0' + MaskedChecksum(block + '\0');
      return handle;
    };
    const std::string entry = NumberField(1, OD_FLOAT32) + BytesField(2, ShapeProto(dims)) +
                              NumberField(5, static_cast<int64_t>(data.size())) + "\x35" +
                              MaskedChecksum(data);
    const std::string entries = add_block({{"", NumberField(1, 1)}, {"weight", entry}});
    std::string footer = add_block({});
    footer += add_block({{"x", entries}});
    footer.resize(40);
    WriteFile(index_, table + footer + BytesOf<uint64_t>({0xdb4775248b80fb57}));
    WriteFile(data_, data);
  }

  od_status Load(od_model_options options = {}) {
    options.struct_size = sizeof options;
    od_model *model = nullptr;
    OD_TRY(od_model_load(context_.get(), folder_.c_str(), &options, &model));
    model_.reset(model, od_model_release);
    return OD_OK;
  }

  Session Plan() {
    od_output in, out;
    Require(od_model_find_input(model_.get(), "in", &in));
    Require(od_model_find_output(model_.get(), "out", &out));
    return Session(Graph(od_model_graph(model_.get()), [](od_graph *) {}), {in}, {out});
  }

  Context context_ = MakeContext({"plugins/std/std.so", "plugins/cpu/cpu.so"});
  std::shared_ptr<od_model> model_;
  const std::string folder_ = MakeTempFolder();
  const std::string index_ = folder_ + "/variables/variables.index";
  const std::string data_ = folder_ + "/variables/variables.data-00000-of-00001";
  const Tensor input_ = Floats({2}, {10, 100});
};

TEST_F(SavedModel, OptionsWithoutTheirSizeAreRefused) {
  const od_model_options options = {.flags = OD_MODEL_GRAPH_ONLY};
  od_model *model = nullptr;
  EXPECT_FAILS(od_model_load(context_.get(), folder_.c_str(), &options, &model),
               OD_INVALID_ARGUMENT, "set struct_size");
}

TEST_F(SavedModel, UnknownFlagsAreRefused) {
  EXPECT_FAILS(Load({.flags = OD_MODEL_GRAPH_ONLY | 64}), OD_INVALID_ARGUMENT, "flags 0x40");
}

TEST_F(SavedModel, ItsVariablesAreConstantsUnlessTheHostWillWriteThem) {
  for (const uint32_t flags : {0, +OD_MODEL_WRITABLE_VARIABLES}) {
    ASSERT_OK(Load({.flags = flags}));
    const Session session = Plan();
    model_.reset();
    EXPECT_THAT(Values<float>(session.Run({input_})[0]), ElementsAre(30, 400));
    EXPECT_EQ(od_session_step_count(session.get()), flags ? 3 : 1);
  }
  ASSERT_OK(Load({.flags = OD_MODEL_GRAPH_ONLY}));
  EXPECT_FAILS(Plan().TryRun({input_}), OD_FAILED_PRECONDITION, "variable 'w'");
  EXPECT_FAILS(Load({.signature = "other"}), OD_NOT_FOUND, "it has serving_default");
}

TEST_F(SavedModel, NoChangedOrMissingByteOfItsCheckpointGoesUnnoticed) {
  for (const std::string &file : {index_, data_}) {
    const std::string whole = ReadFile(file);
    for (size_t place = 0; place < whole.size(); place++) {
      WriteFile(file, whole.substr(0, place));
      EXPECT_FAILS(Load(), OD_DATA_LOSS, "variables/variables.") << place;
      std::string changed = whole;
      changed[place] ^= 4;
      WriteFile(file, changed);
      // The footer's padding is all that no checksum covers.
      const bool is_padding =
          place + 44 >= whole.size() && place + 8 < whole.size() && !whole[place];
      if (!is_padding) {
        EXPECT_FAILS(Load(), OD_DATA_LOSS, "variables/variables.") << place;
      }
    }
    WriteFile(file, whole);
  }
  WriteCheckpoint({3}, BytesOf<float>({1, 2, 3}));
  EXPECT_FAILS(Load(), OD_INVALID_ARGUMENT, "it is float32[2], but the checkpoint has float32[3]");
  WriteCheckpoint({INT64_C(1) << 40}, BytesOf<float>({1, 2}));
  EXPECT_FAILS(Load(), OD_DATA_LOSS, "cannot be these 8 bytes");
}

}  // namespace
}  // namespace odtest
