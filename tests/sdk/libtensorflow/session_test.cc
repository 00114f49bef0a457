// Importing graphs, and running them and SavedModels.
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "tests/sdk/libtensorflow/support.h"

namespace tftest {
namespace {

std::string Node(const std::string &name, const std::string &op, const Strings &inputs,
                 const std::string &rest = FloatT()) {
  return Bytes(1, NodeDef(name, op, inputs, rest));
}

std::string Two(const std::string &name) {
  const std::string value = Number(1, TF_FLOAT) + Bytes(2, "") + Bytes(4, {0, 0, 0, 0x40});
  return Node(name, "Const", {}, FloatT("dtype") + Attr("value", Bytes(8, value)));
}

class Models : public ApiTest {
 protected:
  Models() {
    Later([options = options_] { TF_DeleteImportGraphDefOptions(options); });
  }

  void Import(const std::string &graph_def) {
    TF_GraphImportGraphDef(graph_, Buffer(graph_def), options_, status_);
  }

  std::string ControlInputsOf(const char *name) {
    TF_Operation *inputs[4];
    std::string names;
    const int count = TF_OperationGetControlInputs(Named(name).oper, inputs, 4);
    for (int i = 0; i < count; i++) {
      const std::string next = TF_OperationName(inputs[i]);
      names.insert(next < names ? 0 : names.size(), next);
    }
    return names;
  }

  // Unpacks one of the fuzzer's seeds, which TensorFlow wrote. Both compute y = x * [1, 2].
  std::string SavedModel(const std::string &seed) {
    std::string folder = testing::TempDir() + "/model-XXXXXX", rest;
    EXPECT_TRUE(mkdtemp(folder.data()) && mkdir((folder + "/variables").c_str(), 0700) == 0);
    Later([=] { rmdir((folder + "/variables").c_str()), rmdir(folder.c_str()); });
    std::ifstream packed("tests/fuzz/seeds/saved_model/" + seed);
    rest.assign(std::istreambuf_iterator<char>(packed), {});
    for (const char *name : {"/variables/variables.index",
                             "/variables/variables.data-00000-of-00001", "/saved_model.pb"}) {
      const std::string path = folder + name, part = rest.substr(0, rest.find("<next file>"));
      std::ofstream(path) << part;
      Later([=] { unlink(path.c_str()); });
      rest.erase(0, part.size() + strlen("<next file>"));
    }
    return folder;
  }

  void Load(const std::string &folder, const char *tag, TF_Buffer *meta_graph = nullptr) {
    session_ = Own(TF_LoadSessionFromSavedModel(SessionOptions(), nullptr, folder.c_str(), &tag,
                                                tag ? 1 : 0, graph_, meta_graph, status_));
  }

  TF_ImportGraphDefOptions *const options_ = TF_NewImportGraphDefOptions();
  const std::string small_ = Node("x", "Placeholder", {}, FloatT("dtype")) +
                             Node("first", "NoOp", {}, Bytes(4, "/cpu:0")) +
                             Node("y", "Neg", {"x", "^first"});
  // Doubles x for as long as it is below `limit`.
  const std::string loop_ =
      Node("x", "Placeholder", {}, FloatT("dtype")) +
      Node("limit", "Placeholder", {}, FloatT("dtype")) +
      Node("enter", "Enter", {"x"}, FloatT() + Attr("frame_name", Bytes(2, "loop"))) +
      Node("bound", "Enter", {"limit"},
           FloatT() + Attr("frame_name", Bytes(2, "loop")) + Attr("is_constant", Number(5, 1))) +
      Node("merge", "Merge", {"enter", "next"}, FloatT() + Attr("N", Number(3, 2))) +
      Node("less", "Less", {"merge", "bound"}) + Node("cond", "LoopCond", {"less"}, "") +
      Node("switch", "Switch", {"merge", "cond"}) + Node("body", "Identity", {"switch:1"}) +
      Node("twice", "AddV2", {"body", "body"}) + Node("next", "NextIteration", {"twice"}) +
      Node("y", "Exit", {"switch"});
};

using Sessions = Models;
using OpdockOnlyModels = Models;

TEST_F(Models, AGraphSurvivesExportAndImport) {
  const std::string shapes = Attr("_output_shapes", Bytes(1, Bytes(7, ShapeProto({2}))));
  Import(small_ + Node("z", "Negate", {"y"}, shapes) +
         Bytes(2, Bytes(1, UnaryFunction("Negate", "Neg"))));
  ASSERT_OK();
  EXPECT_EQ(ShapeOf(Add("Square", "square", {Named("z")})), "[2]");
  TF_Buffer *exported = Buffer();
  TF_GraphToGraphDef(graph_, exported, status_);
  graph_ = NewGraph();
  Import(TextOf(*exported));
  ASSERT_OK();
  EXPECT_STREQ(TF_OperationDevice(Named("first").oper), "/cpu:0");
  EXPECT_EQ(ControlInputsOf("y"), "first");
  EXPECT_EQ(Run(Named("square"), {Named("x")}, {Vector({2, 3})}), (Floats{4, 9}));
}

TEST_F(Models, AFaultyGraphDefAddsNothing) {
  const std::string stranger = Attr("_class", Bytes(1, Bytes(2, "loc:@absent")));
  int number = 0;
  for (const std::string &fault :
       {std::string(kDamagedProto), Node("y", "Neg", {"x"}), Node("z", "Neg", {"absent"}),
        Node("z", "Neg", {"x:1"}), Node("z", "Neg", {"z"}), Node("bad name", "Neg", {"x"}),
        Node("z", "Neg", {"x"}, Attr("T", Number(6, TF_INT32))), Node("z", "Cast", {"x"}, ""),
        Node("z", "NoOp", {}, stranger)}) {
    Import(small_ + fault);
    EXPECT_CODE(TF_INVALID_ARGUMENT) << "case " << number++;
    EXPECT_EQ(Named("x").oper, nullptr);
  }
  TF_ImportGraphDefOptionsSetValidateColocationConstraints(options_, false);
  Import(Node("z", "NoOp", {}, stranger));
  EXPECT_CODE(TF_OK);
}

TEST_F(Models, NamesArePrefixedOrMadeUnique) {
  Import(small_);
  Import(small_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TF_ImportGraphDefOptionsSetUniquifyNames(options_, true);
  Import(small_ + Node("x_1", "NoOp", {}, ""));
  ASSERT_OK();
  EXPECT_STREQ(TF_OperationName(TF_OperationInput({Named("y_1").oper, 0}).oper), "x_2");
  TF_ImportGraphDefOptionsSetUniquifyNames(options_, false);
  TF_ImportGraphDefOptionsSetPrefix(options_, "no good");
  Import(small_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TF_ImportGraphDefOptionsSetPrefix(options_, "scope/");
  TF_ImportGraphDefOptionsSetUniquifyPrefix(options_, true);
  TF_ImportGraphDefOptionsSetDefaultDevice(options_, kCpu);
  for (int i = 0; i < 2; i++) Import(small_);
  ASSERT_OK();
  EXPECT_EQ(ControlInputsOf("scope_1/y"), "scope_1/first");
  EXPECT_STREQ(TF_OperationDevice(Named("scope/y").oper), kCpu);
  EXPECT_STREQ(TF_OperationDevice(Named("scope/first").oper), "/cpu:0");
}

TEST_F(Models, InputsAreMappedAndResultsReturned) {
  const TF_Output given = Const("given", Vector({5})), gate = Add("NoOp", "gate");
  TF_ImportGraphDefOptionsAddInputMapping(options_, "x", 0, Const("wrong", Int(1)));
  Import(small_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TF_ImportGraphDefOptionsAddInputMapping(options_, "x", 0, given);
  TF_ImportGraphDefOptionsAddInputMapping(options_, "absent", 3, given);
  TF_ImportGraphDefOptionsRemapControlDependency(options_, "first", gate.oper);
  TF_ImportGraphDefOptionsAddControlDependency(options_, Add("NoOp", "+").oper);
  TF_ImportGraphDefOptionsAddReturnOutput(options_, "z", 0);
  TF_ImportGraphDefOptionsAddReturnOutput(options_, "x", 0);
  TF_ImportGraphDefOptionsAddReturnOperation(options_, "first");
  EXPECT_EQ(TF_ImportGraphDefOptionsNumReturnOutputs(options_), 2);
  EXPECT_EQ(TF_ImportGraphDefOptionsNumReturnOperations(options_), 1);
  EXPECT_EQ(TF_GraphImportGraphDefWithResults(graph_, Buffer(small_), options_, status_), nullptr);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TF_ImportGraphDefResults *results = TF_GraphImportGraphDefWithResults(
      graph_, Buffer(small_ + Node("z", "Square", {"y"})), options_, status_);
  ASSERT_OK();
  int count, *indexes;
  TF_Output *outputs;
  TF_ImportGraphDefResultsReturnOutputs(results, &count, &outputs);
  ASSERT_EQ(count, 2);
  EXPECT_TRUE(outputs[0].oper == Named("z").oper && outputs[1].oper == given.oper);
  TF_Operation **operations;
  TF_ImportGraphDefResultsReturnOperations(results, &count, &operations);
  EXPECT_TRUE(count == 1 && operations[0] == Named("first").oper);
  const char **names;
  TF_ImportGraphDefResultsMissingUnusedInputMappings(results, &count, &names, &indexes);
  EXPECT_TRUE(count == 1 && std::string(names[0]) == "absent" && indexes[0] == 3);
  TF_DeleteImportGraphDefResults(results);
  EXPECT_EQ(ControlInputsOf("x"), "+");
  EXPECT_EQ(ControlInputsOf("y"), "+gate");
  EXPECT_EQ(ControlInputsOf("z"), "");
  EXPECT_EQ(TF_OperationInput({Named("y").oper, 0}).oper, given.oper);
}

TEST_F(Models, EachImportHasItsOwnVariables) {
  const std::string counter =
      Node("v", "VariableV2", {}, FloatT("dtype") + Attr("shape", Bytes(7, ""))) +
      Node("set", "Assign", {"v", "y"}) + Node("get", "Identity", {"v"});
  TF_Output y[2];
  TF_ImportGraphDefOptionsAddReturnOutput(options_, "set", 0);
  TF_GraphImportGraphDefWithReturnOutputs(graph_, Buffer(loop_ + counter), options_, y, 2, status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  for (int i = 0; i < 2; i++) {
    TF_ImportGraphDefOptionsSetPrefix(options_, i ? "b" : "a");
    TF_GraphImportGraphDefWithReturnOutputs(graph_, Buffer(loop_ + counter), options_, y + i, 1,
                                            status_);
    ASSERT_OK();
  }
  char frame[16] = "";
  TF_OperationGetAttrString(Named("b/enter").oper, "frame_name", frame, 15, status_);
  EXPECT_STREQ(frame, "loop");
  EXPECT_EQ(
      Run(Named("b/y"), {Named("b/x"), Named("b/limit")}, {Tensor({1}, {}), Tensor({10}, {})}),
      Floats{16});
  Run(y[0], {Named("a/y")}, {Tensor({7}, {})});
  Run(y[1], {Named("b/y")}, {Tensor({8}, {})});
  EXPECT_EQ(Run(Named("a/get")), Floats{7});
}

TEST_F(Models, ASavedModelWithFunctionsRuns) {
  TF_Buffer *meta_graph = Buffer();
  Load(SavedModel("functions"), "serve", meta_graph);
  ASSERT_OK();
  EXPECT_TRUE(Contains(TextOf(*meta_graph), Bytes(1, "serving_default_x:0")));
  EXPECT_EQ(TF_GraphNumFunctions(graph_), 4);
  const TF_Output x = Named("serving_default_x"), y = Named("StatefulPartitionedCall");
  EXPECT_EQ(ShapeOf(y), "[2]");
  EXPECT_EQ(Run(y, {x}, {Vector({3, 4})}), (Floats{3, 8}));
  EXPECT_EQ(StringsOf(Fetch({y.oper, 1}, {x}, {Vector({3, 4})})), (Strings{"a", "bc"}));
  RunTarget(
      Add("AssignVariableOp", "set", {Named("Variable_1"), Const("new", Vector({5, 5}))}).oper);
  EXPECT_EQ(Run(y, {x}, {Vector({3, 4})}), (Floats{15, 20}));
}

TEST_F(Models, ASavedModelIsChosenByItsTags) {
  const std::string folder = SavedModel("references");
  for (const char *tag : {"train", static_cast<const char *>(nullptr)}) {
    Load(folder, tag);
    EXPECT_CODE(TF_NOT_FOUND);
  }
  Load(folder + "/variables", "serve");
  EXPECT_CODE(TF_NOT_FOUND);
  Load(folder + "/absent", "serve");
  EXPECT_CODE(TF_NOT_FOUND);
  EXPECT_EQ(session_, nullptr);
  Load(folder, "serve");
  ASSERT_OK();
  EXPECT_EQ(Run(Named("mul"), {Named("Placeholder")}, {Vector({3, 4})}), (Floats{3, 8}));
}

TEST_F(Models, ADamagedSavedModelIsRefused) {
  const std::string folder = SavedModel("functions");
  const std::string data = folder + "/variables/variables.data-00000-of-00001";
  const auto load = [&](TF_Buffer *meta_graph) {
    graph_ = NewGraph();
    Load(folder, "serve", meta_graph);
    EXPECT_EQ(session_, nullptr);
  };
  load(Buffer("full"));
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  std::fstream(data) << "xx";
  load(nullptr);
  EXPECT_CODE(TF_DATA_LOSS);
  unlink(data.c_str());
  load(nullptr);
  EXPECT_CODE(TF_NOT_FOUND);
  std::ofstream(folder + "/saved_model.pb") << kDamagedProto;
  load(nullptr);
  EXPECT_CODE(Contains(TF_Version(), "opdock") ? TF_INVALID_ARGUMENT : TF_OUT_OF_RANGE);
}

TEST_F(Sessions, AnyTensorIsFedAndEachMistakeHasItsCode) {
  Import(small_ + Node("z", "Square", {"y"}));
  const TF_Output x = Named("x"), y = Named("y"), z = Named("z");
  TF_Tensor *value = Vector({3});
  EXPECT_EQ(Run(z, {y}, {value}), Floats{9});
  EXPECT_EQ(Run(y, {x}, {value}), Floats{-3});
  EXPECT_EQ(Elements<float>(value), Floats{3});
  EXPECT_EQ(Run(y, {x}, {Vector({})}), Floats{});
  ASSERT_OK();
  EXPECT_EQ(Fetch(z), nullptr);
  EXPECT_CODE(TF_INVALID_ARGUMENT) << "no feed";
  Fetch(z, {x}, {Int(1)});
  EXPECT_CODE(TF_INVALID_ARGUMENT) << "the wrong dtype";
  Fetch(z, {x, x}, {value, value});
  EXPECT_CODE(TF_INVALID_ARGUMENT) << "fed twice";
  Fetch({z.oper, 1}, {x}, {value});
  EXPECT_CODE(TF_OUT_OF_RANGE);
  Fetch(z, {{x.oper, 1}}, {value});
  EXPECT_CODE(TF_OUT_OF_RANGE);
  TF_SessionRun(session_, nullptr, &x, &value, 1, nullptr, nullptr, 0, nullptr, 0, nullptr,
                status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT) << "nothing to do";
  TF_Tensor *result;
  TF_SessionRun(session_, Buffer(kDamagedProto), &x, &value, 1, &y, &result, 1, nullptr, 0, nullptr,
                status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT) << "damaged options";
  TF_SessionRun(session_, nullptr, &x, &value, 1, &y, &result, 1, nullptr, 0, Buffer("full"),
                status_);
  EXPECT_CODE(TF_INVALID_ARGUMENT) << "a full buffer";
  graph_ = NewGraph();
  Fetch(Const("stranger", value));
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  RunTarget(Named("stranger").oper);
  EXPECT_CODE(TF_NOT_FOUND);
  TF_CloseSession(session_, status_);
  Fetch(y, {x}, {value});
  EXPECT_CODE(TF_CANCELLED);
}

TEST_F(Sessions, OptionsChooseTheTargetAndThePlacement) {
  SessionOptions(kDamagedProto);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  TF_SessionOptions *options = SessionOptions();
  TF_SetTarget(options, "no such target");
  EXPECT_EQ(TF_NewSession(graph_, options, status_), nullptr);
  EXPECT_CODE(TF_NOT_FOUND);
  TF_OperationDescription *negation = Describe("Neg", "y", {Const("x", Vector({1}))});
  TF_SetDevice(negation, "/device:ABSENT:0");
  const TF_Output y = Finish(negation);
  Fetch(y);
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  session_ = NewSession(Number(7, true));
  EXPECT_EQ(Run(y), Floats{-1});
}

TEST_F(Sessions, AnEndlessRunEndsAtItsDeadlineOrWhenTheSessionCloses) {
  Import(loop_);
  const TF_Output feeds[] = {Named("x"), Named("limit")}, y = Named("y");
  TF_Tensor *values[] = {Tensor({0}, {}), Tensor({1}, {})}, *result;
  TF_SessionRun(Session(), Buffer(Number(2, 20)), feeds, values, 2, &y, &result, 1, nullptr, 0,
                Buffer(), status_);
  EXPECT_CODE(TF_DEADLINE_EXCEEDED);
  session_ = NewSession(Number(11, 20));
  Fetch(y, {feeds[0], feeds[1]}, {values[0], values[1]});
  EXPECT_CODE(TF_DEADLINE_EXCEEDED);
  session_ = NewSession();
  std::thread closer([&] {
    TF_Status *status = TF_NewStatus();
    usleep(30000);
    TF_CloseSession(session_, status);
    TF_DeleteStatus(status);
  });
  Fetch(y, {feeds[0], feeds[1]}, {values[0], values[1]});
  closer.join();
  EXPECT_CODE(TF_CANCELLED);
}

TEST_F(Sessions, EachHasItsOwnVariablesAndOutlivesItsGraph) {
  graph_ = TF_NewGraph();
  Import(Node("v", "VarHandleOp", {},
              FloatT("dtype") + Attr("shape", Bytes(7, "")) + Attr("shared_name", Bytes(2, "v"))) +
         Two("two") + Node("get", "ReadVariableOp", {"v"}, FloatT("dtype")) +
         Node("set", "AssignVariableOp", {"v", "two"}, FloatT("dtype")) +
         Node("add", "AssignAddVariableOp", {"v", "two"}, FloatT("dtype")));
  const TF_Output get = Named("get"), add = Named("add");
  TF_Session *other = NewSession();
  RunTarget(Named("set").oper);
  TF_DeleteGraph(graph_);
  const auto add_often = [&] {
    TF_Status *status = TF_NewStatus();
    for (int i = 0; i < 100; i++) {
      TF_SessionRun(session_, nullptr, nullptr, nullptr, 0, nullptr, nullptr, 0, &add.oper, 1,
                    nullptr, status);
    }
    TF_DeleteStatus(status);
  };
  std::thread helper(add_often);
  add_often();
  helper.join();
  EXPECT_EQ(Run(get), Floats{402});
  session_ = other;
  Fetch(get);
  EXPECT_CODE(TF_FAILED_PRECONDITION);
}

TEST_F(Sessions, ATensorArrayIsWrittenOnceAndSummarised) {
  TF_OperationDescription *description = Describe("TensorArrayV3", "array", {Const("n", Int(1))});
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  const TF_Output array = Finish(description), index = Const("index", Int(0));
  const TF_Output value = Const("value", Vector({2, 2}));
  const TF_Output flow = Add("TensorArrayWriteV3", "write", {array, index, value, {array.oper, 1}});
  description = Describe("TensorArrayReadV3", "read", {array, index, flow});
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  const TF_Output read = Finish(description);
  for (int i = 0; i < 2; i++) EXPECT_EQ(Run(read), (Floats{2, 2}));
  const std::string tensor =
      Number(1, TF_FLOAT) + Bytes(2, ShapeProto({2})) + Bytes(4, {0, 0, 0, 0x40, 0, 0, 0, 0x40});
  EXPECT_EQ(StringsOf(Fetch(Add("TensorSummary", "summary", {read}))),
            Strings{Bytes(1, Bytes(7, "summary") + Bytes(8, tensor))});
  Fetch(Add("TensorArrayWriteV3", "again", {array, index, value, flow}));
  EXPECT_CODE(TF_INVALID_ARGUMENT);
}

// TensorFlow defines more ops, and a model's unused parts often have them.
TEST_F(OpdockOnlyModels, AnUndefinedOpFailsOnlyWhenItIsNeeded) {
  Import(small_ + Node("odd", "NoSuchOp", {"x"}) + Node("z", "Neg", {"odd:1"}));
  ASSERT_OK();
  EXPECT_EQ(TF_OperationNumOutputs(Named("odd").oper), 2);
  EXPECT_EQ(Run(Named("y"), {Named("x")}, {Vector({1})}), Floats{-1});
  Fetch(Named("z"), {Named("x")}, {Vector({1})});
  EXPECT_TRUE(Contains(TF_Message(status_), "NoSuchOp"));
  EXPECT_CODE(TF_NOT_FOUND);
}

TEST_F(OpdockOnlyModels, AnUndefinedOpCannotHaveAbsurdlyManyOutputs) {
  Import(Node("odd", "NoSuchOp", {}) + Node("z", "Neg", {"odd:999999999"}));
  EXPECT_TRUE(Contains(TF_Message(status_), "'odd' has no output 999999999"));
  EXPECT_CODE(TF_INVALID_ARGUMENT);
}

TEST_F(OpdockOnlyModels, AnUnknownAttributeAndAFeedOfAnotherShapeAreRefused) {
  Import(Node("odd", "NoOp", {}));
  EXPECT_CODE(TF_INVALID_ARGUMENT);
  const TF_Output x = Placeholder("x", {2});
  Fetch(Add("Neg", "y", {x}), {x}, {Vector({1})});
  EXPECT_CODE(TF_INVALID_ARGUMENT);
}

TEST_F(OpdockOnlyModels, WritingToAFetchLeavesAConstantAlone) {
  const TF_Output constant = Const("constant", Vector({1}));
  *static_cast<float *>(TF_TensorData(Fetch(constant))) = 2;
  EXPECT_EQ(Run(constant), Floats{1});
}

}  // namespace
}  // namespace tftest
