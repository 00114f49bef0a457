// Building graphs, and reading them back.
#include "tests/sdk/libtensorflow/support.h"

namespace tftest {
namespace {

using Graph = ApiTest;

// Names that start with '_' are notes that no op declares, so they can be of any kind.
class Attributes : public ApiTest {
 protected:
  void SetUp() override {
    TF_OperationDescription *node = Describe("NoOp", "node");
    const int64_t numbers[] = {2, -1, 5};
    const float reals[] = {0.5F, -2};
    const unsigned char flags[] = {1, 0};
    const TF_DataType dtypes[] = {TF_INT64, TF_BOOL};
    const void *strings[] = {"ab", "c\0d"};
    const size_t lengths[] = {2, 3};
    const int64_t *dims[] = {numbers, nullptr, numbers + 2};
    const int ranks[] = {2, -1, 1};
    const void *protos[] = {shape_.data(), ""};
    const size_t proto_lengths[] = {shape_.size(), 0};
    TF_Tensor *tensors[] = {Vector({1, 2}), StringTensor({"word"})};
    TF_SetAttrInt(node, "_int", -7);
    TF_SetAttrIntList(node, "_ints", numbers, 3);
    TF_SetAttrFloat(node, "_float", 0.1F);
    TF_SetAttrFloatList(node, "_floats", reals, 2);
    TF_SetAttrBool(node, "_bool", 2);
    TF_SetAttrBoolList(node, "_bools", flags, 2);
    TF_SetAttrType(node, "_type", TF_HALF);
    TF_SetAttrTypeList(node, "_types", dtypes, 2);
    TF_SetAttrString(node, "_string", "a\0b", 3);
    TF_SetAttrStringList(node, "_strings", strings, lengths, 2);
    TF_SetAttrShape(node, "_shape", numbers, 2);
    TF_SetAttrShape(node, "_unknown", nullptr, -1);
    TF_SetAttrShapeList(node, "_shapes", dims, ranks, 3);
    TF_SetAttrTensorShapeProto(node, "_proto", shape_.data(), shape_.size(), status_);
    TF_SetAttrTensorShapeProtoList(node, "_protos", protos, proto_lengths, 2, status_);
    TF_SetAttrTensor(node, "_tensor", tensors[0], status_);
    TF_SetAttrTensorList(node, "_tensors", tensors, 2, status_);
    TF_SetAttrFuncName(node, "_function", "name", 4);
    TF_SetAttrPlaceholder(node, "_placeholder", "outer");
    TF_SetAttrValueProto(node, "_value", Number(3, 42).data(), 2, status_);
    node_ = Finish(node).oper;
    ASSERT_OK();
  }

  // "is_list list_size type", and the total size of strings and shapes.
  std::string Metadata(const char *name) {
    const TF_AttrMetadata found = TF_OperationGetAttrMetadata(node_, name, status_);
    const bool has_size = found.type == TF_ATTR_STRING || found.type == TF_ATTR_SHAPE;
    return std::to_string(found.is_list) + " " + std::to_string(found.list_size) + " " +
           std::to_string(found.type) + (has_size ? " " + std::to_string(found.total_size) : "");
  }

  std::string ValueProto(const char *name) {
    TF_Buffer *buffer = Buffer();
    TF_OperationGetAttrValueProto(node_, name, buffer, status_);
    return TextOf(*buffer);
  }

  const std::string shape_ = ShapeProto({3, 4});
  TF_Operation *node_ = nullptr;
};

TEST_F(Attributes, HaveMetadata) {
  EXPECT_EQ(Metadata("_int"), "0 -1 1");
  EXPECT_EQ(Metadata("_floats"), "1 2 2");
  EXPECT_EQ(Metadata("_bool"), "0 -1 3");
  EXPECT_EQ(Metadata("_types"), "1 2 4");
  EXPECT_EQ(Metadata("_string"), "0 -1 0 3");
  EXPECT_EQ(Metadata("_strings"), "1 2 0 5");
  EXPECT_EQ(Metadata("_shape"), "0 -1 5 2");
  EXPECT_EQ(Metadata("_unknown"), "0 -1 5 -1");
  EXPECT_EQ(Metadata("_shapes"), "1 3 5 3");
  EXPECT_EQ(Metadata("_tensors"), "1 2 6");
  EXPECT_EQ(Metadata("_placeholder"), "0 -1 7");
  EXPECT_EQ(Metadata("_function"), "0 -1 8");
  Metadata("absent");
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  node_ = Add("Squeeze", "squeeze", {Placeholder("x")}).oper;
  EXPECT_EQ(Metadata("squeeze_dims"), "1 0 1");
}

TEST_F(Attributes, ThatAreNumbersAreReadBack) {
  Dims numbers(4);
  TF_OperationGetAttrInt(node_, "_int", &numbers[0], status_);
  TF_OperationGetAttrIntList(node_, "_ints", &numbers[1], 2, status_);
  EXPECT_EQ(numbers, (Dims{-7, 2, -1, 0}));
  Floats reals(4);
  TF_OperationGetAttrFloat(node_, "_float", &reals[0], status_);
  TF_OperationGetAttrFloatList(node_, "_floats", &reals[1], 3, status_);
  EXPECT_EQ(reals, (Floats{0.1F, 0.5F, -2, 0}));
  unsigned char flags[] = {9, 9, 9};
  TF_OperationGetAttrBool(node_, "_bool", flags, status_);
  TF_OperationGetAttrBoolList(node_, "_bools", flags + 1, 2, status_);
  EXPECT_TRUE(flags[0] == 1 && flags[1] == 1 && flags[2] == 0);
  TF_DataType dtypes[3] = {TF_FLOAT, TF_FLOAT, TF_FLOAT};
  TF_OperationGetAttrType(node_, "_type", dtypes, status_);
  TF_OperationGetAttrTypeList(node_, "_types", dtypes + 1, 2, status_);
  EXPECT_TRUE(dtypes[0] == TF_HALF && dtypes[1] == TF_INT64 && dtypes[2] == TF_BOOL);
  ASSERT_OK();

  TF_OperationGetAttrInt(node_, "absent", numbers.data(), status_);
  EXPECT_CODE(TF_NOT_FOUND);
  TF_OperationGetAttrFloat(node_, "_int", reals.data(), status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TF_OperationGetAttrBoolList(node_, "absent", flags, 1, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TF_OperationGetAttrTypeList(node_, "_type", dtypes, 1, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TF_OperationGetAttrIntList(node_, "_floats", numbers.data(), 1, status_);
  EXPECT_CODE(TF_OK);
  EXPECT_EQ(numbers[0], -7);
}

TEST_F(Attributes, ThatAreStringsAreReadBack) {
  std::string storage = "-----";
  TF_OperationGetAttrString(node_, "_string", storage.data(), 5, status_);
  EXPECT_EQ(storage, std::string("a\0b--", 5));
  void *values[2];
  size_t lengths[2];
  TF_OperationGetAttrStringList(node_, "_strings", values, lengths, 2, storage.data(), 5, status_);
  ASSERT_OK();
  EXPECT_EQ(std::string(static_cast<char *>(values[1]), lengths[1]), std::string("c\0d", 3));
  TF_OperationGetAttrStringList(node_, "_strings", values, lengths, 2, storage.data(), 4, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TF_OperationGetAttrString(node_, "_int", storage.data(), 5, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
}

TEST_F(Attributes, ThatAreShapesAreReadBack) {
  Dims storage(3);
  TF_OperationGetAttrShape(node_, "_proto", storage.data(), 3, status_);
  EXPECT_EQ(storage, (Dims{3, 4, 0}));
  int64_t *dims[3];
  int ranks[3];
  TF_OperationGetAttrShapeList(node_, "_shapes", dims, ranks, 3, storage.data(), 3, status_);
  ASSERT_OK();
  EXPECT_EQ(storage, (Dims{2, -1, 5}));
  EXPECT_TRUE(ranks[0] == 2 && ranks[1] == -1 && ranks[2] == 1 && dims[2] == &storage[2]);
  TF_OperationGetAttrShapeList(node_, "_shapes", dims, ranks, 3, storage.data(), 2, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TF_OperationGetAttrShape(node_, "absent", storage.data(), 3, status_);
  EXPECT_CODE(TF_NOT_FOUND);

  TF_Buffer *protos[] = {Buffer(), nullptr};
  TF_OperationGetAttrTensorShapeProto(node_, "_shape", protos[0], status_);
  EXPECT_EQ(TextOf(*protos[0]), ShapeProto({2, -1}));
  TF_OperationGetAttrTensorShapeProto(node_, "_int", Buffer(), status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TF_OperationGetAttrTensorShapeProtoList(node_, "_shape", protos, 2, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TF_OperationGetAttrTensorShapeProtoList(node_, "_protos", protos, 2, status_);
  ASSERT_OK();
  EXPECT_EQ(TextOf(*Own(protos[0])), shape_);
  EXPECT_EQ(TextOf(*Own(protos[1])), "");
}

TEST_F(Attributes, ThatAreTensorsOrProtosAreReadBack) {
  TF_Tensor *tensors[2];
  TF_OperationGetAttrTensor(node_, "_tensor", tensors, status_);
  EXPECT_EQ(Elements<float>(Own(tensors[0])), (Floats{1, 2}));
  TF_OperationGetAttrTensorList(node_, "_tensors", tensors, 2, status_);
  EXPECT_EQ(Elements<float>(Own(tensors[0])), (Floats{1, 2}));
  EXPECT_EQ(StringsOf(Own(tensors[1])), Strings{"word"});
  TF_OperationGetAttrTensor(node_, "absent", tensors, status_);
  EXPECT_CODE(TF_NOT_FOUND);
  EXPECT_EQ(tensors[0], nullptr);
  TF_OperationGetAttrTensorList(node_, "_tensor", tensors, 2, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  EXPECT_EQ(ValueProto("_value"), Number(3, 42));
  EXPECT_EQ(ValueProto("_function"), Bytes(10, Bytes(1, "name")));
  EXPECT_EQ(ValueProto("_placeholder"), Bytes(9, "outer"));
  ValueProto("absent");
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TF_OperationGetAttrValueProto(node_, "_value", Buffer("full"), status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
}

TEST_F(Attributes, AreListedWithDefaultsAndWhatWasInferred) {
  TF_OperationDescription *description = Describe("LeakyRelu", "relu", {Placeholder("x")});
  TF_SetDevice(description, "/cpu:0");
  node_ = Finish(description).oper;
  ASSERT_EQ(TF_OperationGetNumAttrs(node_), 2);
  Strings names;
  for (int i = 0; i < 2; i++) {
    names.emplace_back(TF_OperationGetAttrNameLength(node_, i), ' ');
    TF_OperationGetAttrName(node_, i, names.back().data(), status_);
  }
  EXPECT_TRUE(names == (Strings{"T", "alpha"}) || names == (Strings{"alpha", "T"}));
  EXPECT_EQ(ValueProto("T"), Number(6, TF_FLOAT));
  EXPECT_EQ(ValueProto("alpha"), "\x25\xcd\xcc\x4c\x3e");
  EXPECT_EQ(TF_OperationGetAttrNameLength(node_, 2), -1);
  TF_OperationGetAttrName(node_, 2, nullptr, status_);
  EXPECT_CODE(TF_OUT_OF_RANGE);
}

TEST_F(Attributes, ThatAreDamagedProtosAreRefused) {
  TF_OperationDescription *node = Describe("NoOp", "other");
  const void *proto = kDamagedProto;
  const size_t length = 2;
  TF_SetAttrTensorShapeProto(node, "_a", proto, length, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TF_SetAttrTensorShapeProtoList(node, "_b", &proto, &length, 1, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TF_SetAttrValueProto(node, "_c", proto, length, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  EXPECT_EQ(TF_OperationGetNumAttrs(Finish(node).oper), 0);
}

TEST_F(Attributes, GatherColocations) {
  const TF_Output b = Add("NoOp", "b"), a = Add("NoOp", "a");
  TF_OperationDescription *node = Describe("NoOp", "both");
  TF_ColocateWith(node, node_);
  const void *group = "loc:@b";
  const size_t length = 6;
  TF_SetAttrStringList(node, "_class", &group, &length, 1);
  TF_ColocateWith(node, a.oper);
  TF_ColocateWith(node, b.oper);
  node_ = Finish(node).oper;
  EXPECT_EQ(ValueProto("_class"), Bytes(1, Bytes(2, "loc:@a") + Bytes(2, "loc:@b")));
}

TEST_F(Graph, EdgesAreFollowedBothWays) {
  const TF_Output x = Placeholder("x"), axis = Const("axis", Int(0)), first = Add("NoOp", "first");
  TF_OperationDescription *description = Describe("Split", "split", {axis, x});
  TF_SetAttrInt(description, "num_split", 3);
  TF_SetDevice(description, "/cpu:0");
  TF_AddControlInput(description, first.oper);
  TF_AddControlInput(description, x.oper);
  TF_Operation *split = Finish(description).oper;
  const TF_Output parts[] = {{split, 2}, {split, 0}, {split, 2}};
  description = Describe("AddN", "sum");
  TF_AddInputList(description, parts, 3);
  TF_Operation *sum = Finish(description).oper;
  ASSERT_OK();
  EXPECT_STREQ(TF_OperationName(split), "split");
  EXPECT_STREQ(TF_OperationOpType(split), "Split");
  EXPECT_STREQ(TF_OperationDevice(split), "/cpu:0");
  EXPECT_STREQ(TF_OperationDevice(sum), "");
  EXPECT_EQ(TF_OperationNumInputs(split), 2);
  EXPECT_EQ(TF_OperationNumOutputs(split), 3);
  EXPECT_EQ(TF_OperationInputType({split, 0}), TF_INT32);
  EXPECT_EQ(TF_OperationOutputType({split, 2}), TF_FLOAT);
  EXPECT_EQ(TF_OperationOutputListLength(split, "output", status_), 3);
  EXPECT_EQ(TF_OperationInputListLength(sum, "inputs", status_), 3);
  EXPECT_EQ(TF_OperationInputListLength(sum, "absent", status_), -1);
  EXPECT_EQ(TF_OperationOutputListLength(sum, "absent", status_), -1);
  EXPECT_CODE(TF_INVALID_ARGUMENT);

  EXPECT_EQ(TF_OperationInput({split, 1}).oper, x.oper);
  EXPECT_EQ(TF_OperationInput({split, 2}).oper, nullptr);
  TF_Output inputs[3] = {};
  TF_OperationAllInputs(sum, inputs, 2);
  EXPECT_TRUE(inputs[0].index == 2 && inputs[1].oper == split && !inputs[2].oper);
  TF_Input consumers[2] = {};
  EXPECT_EQ(TF_OperationOutputNumConsumers({split, 1}), 0);
  EXPECT_EQ(TF_OperationOutputConsumers({split, 2}, consumers, 1), 2);
  EXPECT_TRUE(consumers[0].oper == sum && consumers[0].index == 0 && !consumers[1].oper);

  TF_Operation *controls[2] = {};
  EXPECT_EQ(TF_OperationNumControlInputs(split), 2);
  EXPECT_EQ(TF_OperationNumControlInputs(x.oper), 0);
  EXPECT_EQ(TF_OperationGetControlInputs(split, controls, 1), 2);
  EXPECT_TRUE(controls[0] == first.oper && !controls[1]);
  EXPECT_EQ(TF_OperationNumControlOutputs(sum), 0);
  EXPECT_EQ(TF_OperationGetControlOutputs(first.oper, controls, 2), 1);
  EXPECT_EQ(controls[0], split);

  std::string names;
  size_t position = 0;
  while (TF_Operation *each = TF_GraphNextOperation(graph_, &position)) {
    names += TF_OperationName(each) + std::string(" ");
  }
  EXPECT_EQ(names, "x axis first split sum ");
  EXPECT_EQ(Named("sum").oper, sum);
  EXPECT_EQ(Named("absent").oper, nullptr);
}

TEST_F(Graph, AFaultyOperationIsNotAdded) {
  const TF_Output x = Placeholder("x", {2}), longer = Placeholder("longer", {3});
  const TF_Output count = Placeholder("count", {}, TF_INT32);
  TF_OperationDescription *listed = Describe("Neg", "bad");
  TF_AddInputList(listed, &x, 1);
  TF_OperationDescription *twice = Describe("LeakyRelu", "bad", {x});
  TF_SetAttrFloat(twice, "alpha", 1);
  TF_SetAttrFloat(twice, "alpha", 2);
  TF_OperationDescription *contrary = Describe("Neg", "bad", {x});
  TF_SetAttrType(contrary, "T", TF_INT32);
  int number = 0;
  for (TF_OperationDescription *description :
       {listed, twice, contrary, Describe("NoSuchOp", "bad"), Describe("Neg", "x", {x}),
        Describe("Cast", "bad", {x}), Describe("AddV2", "bad", {x}), Describe("Neg", "bad", {x, x}),
        Describe("AddV2", "bad", {x, count}), Describe("AddV2", "bad", {x, longer}),
        Describe("Sqrt", "bad", {count}), Describe("Neg", "bad", {{x.oper, 1}})}) {
    EXPECT_EQ(Finish(description).oper, nullptr);
    EXPECT_CODE(TF_INVALID_ARGUMENT) << "case " << number++;
  }
  EXPECT_EQ(Named("bad").oper, nullptr);
  EXPECT_EQ(TF_OperationOutputNumConsumers(x), 0);
}

TEST_F(Graph, ShapesAreInferredAndCanBeNarrowed) {
  const TF_Output x = Placeholder("x"), before = Add("Neg", "before", {x});
  EXPECT_EQ(ShapeOf(x), "*");
  const int64_t dims[] = {2, -1, 3};
  TF_GraphSetTensorShape(graph_, x, dims, 2, status_);
  EXPECT_EQ(ShapeOf(x), "[2,-1]");
  TF_GraphSetTensorShape(graph_, x, dims + 1, 2, status_);
  TF_GraphSetTensorShape(graph_, x, nullptr, -1, status_);
  EXPECT_EQ(ShapeOf(Add("Neg", "after", {x})), "[2,3]");
  EXPECT_EQ(ShapeOf(before), "*");
  EXPECT_EQ(ShapeOf(Add("Reshape", "like", {before, Add("Shape", "shape", {x})})), "[2,3]");
  TF_GraphSetTensorShape(graph_, x, dims, 3, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TF_GraphSetTensorShape(graph_, {x.oper, 1}, dims, 2, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  int64_t read[3];
  TF_GraphGetTensorShape(graph_, x, read, 3, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  graph_ = NewGraph();
  Placeholder("stranger");
  EXPECT_EQ(TF_GraphGetTensorNumDims(graph_, x, status_), -1);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
}

TEST_F(Graph, AnUpdatedEdgeReachesOnlySessionsThatHaveNotRun) {
  const TF_Output one = Const("one", Vector({1})), two = Const("two", Vector({2}));
  const TF_Output pair = Const("pair", Vector({1, 2})), y = Add("Neg", "y", {one});
  TF_Session *unused = NewSession();
  EXPECT_EQ(Run(one), Floats{1});
  TF_UpdateEdge(graph_, pair, {y.oper, 0}, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TF_UpdateEdge(graph_, two, {y.oper, 1}, status_);
  EXPECT_CODE(TF_OUT_OF_RANGE);
  TF_UpdateEdge(graph_, two, {y.oper, 0}, status_);
  ASSERT_OK();
  EXPECT_EQ(TF_OperationInput({y.oper, 0}).oper, two.oper);
  EXPECT_EQ(TF_OperationOutputNumConsumers(one), 0);
  EXPECT_EQ(Run(y), Floats{-1});
  EXPECT_EQ(Run(Add("Square", "later", {y})), Floats{1});
  session_ = unused;
  EXPECT_EQ(Run(y), Floats{-2});
}

TEST_F(Graph, NodesAndOpsAreWrittenAsProtos) {
  TF_OperationDescription *description = Describe("Neg", "y", {Placeholder("x")});
  TF_SetDevice(description, "/cpu:0");
  TF_AddControlInput(description, Add("NoOp", "first").oper);
  TF_Operation *y = Finish(description).oper;
  TF_Buffer *buffer = Buffer();
  TF_OperationToNodeDef(y, buffer, status_);
  const std::string node = TextOf(*buffer), head = NodeDef("y", "Neg", {"x", "^first"});
  EXPECT_TRUE(node == head + Bytes(4, "/cpu:0") + FloatT() ||
              node == head + FloatT() + Bytes(4, "/cpu:0"));
  TF_OperationToNodeDef(y, buffer, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TF_GraphToGraphDef(graph_, buffer, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TF_GraphVersions(graph_, buffer, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TF_GraphToGraphDef(graph_, buffer = Buffer(), status_);
  const std::string whole = TextOf(*buffer);
  EXPECT_TRUE(Contains(whole, Bytes(1, node)));
  TF_GraphVersions(graph_, buffer = Buffer(), status_);
  EXPECT_TRUE(buffer->length && Contains(whole, Bytes(4, TextOf(*buffer))));

  const std::string pack =
      Bytes(1, "Pack") + Bytes(2, Bytes(1, "values") + Bytes(4, "T") + Bytes(5, "N")) +
      Bytes(3, Bytes(1, "output") + Bytes(4, "T")) +
      Bytes(4, Bytes(1, "N") + Bytes(2, "int") + Number(5, true) + Number(6, 1)) +
      Bytes(4, Bytes(1, "T") + Bytes(2, "type")) +
      Bytes(4, Bytes(1, "axis") + Bytes(2, "int") + Bytes(3, Number(3, 0)));
  TF_GraphGetOpDef(graph_, "Pack", buffer = Buffer(), status_);
  EXPECT_EQ(TextOf(*buffer), pack);
  EXPECT_TRUE(Contains(TextOf(*Own(TF_GetAllOpList())), Bytes(1, pack)));
  TF_GraphGetOpDef(graph_, "NoSuchOp", Buffer(), status_);
  EXPECT_CODE(TF_NOT_FOUND);
}

TEST_F(Graph, AFunctionIsCopiedInAndCalled) {
  const auto read = [&](const std::string &bytes) {
    TF_Function *function = TF_FunctionImportFunctionDef(bytes.data(), bytes.size(), status_);
    Later([=] { TF_DeleteFunction(function); });
    return function;
  };
  EXPECT_EQ(read(kDamagedProto), nullptr);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  const std::string definition = UnaryFunction("Negate", "Neg");
  for (int i = 0; i < 2; i++) TF_GraphCopyFunction(graph_, read(definition), nullptr, status_);
  ASSERT_OK();
  TF_GraphCopyFunction(graph_, read(UnaryFunction("Negate", "Abs")), nullptr, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TF_GraphCopyFunction(graph_, nullptr, nullptr, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  EXPECT_EQ(TF_GraphNumFunctions(graph_), 1);
  TF_Function *copies[2];
  ASSERT_EQ(TF_GraphGetFunctions(graph_, copies, 2, status_), 1);
  EXPECT_STREQ(TF_FunctionName(copies[0]), "Negate");
  TF_Buffer *buffer = Buffer();
  TF_FunctionToFunctionDef(copies[0], buffer, status_);
  EXPECT_EQ(TextOf(*buffer), definition);
  TF_FunctionToFunctionDef(copies[0], buffer, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TF_DeleteFunction(copies[0]);

  Add("Negate", "bad", {Const("count", Int(1))});
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  const TF_Output direct = Add("Negate", "direct", {Const("x", Vector({3}))});
  const TF_Output squared = Add("Square", "squared", {direct});
  TF_OperationDescription *call = Describe("PartitionedCall", "call");
  const TF_DataType dtype = TF_FLOAT;
  TF_AddInputList(call, &squared, 1);
  TF_SetAttrTypeList(call, "Tout", &dtype, 1);
  TF_SetAttrFuncName(call, "f", "Negate", 6);
  EXPECT_EQ(Run(Finish(call)), Floats{-9});
}

}  // namespace
}  // namespace tftest
