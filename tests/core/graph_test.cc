#include "tests/support/graphs.h"
#include "tests/support/host_ops.h"

namespace odtest {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<std::string> Consumers(od_output output) {
  std::vector<od_input> inputs(od_output_consumers(output, nullptr, 0));
  od_output_consumers(output, inputs.data(), static_cast<int64_t>(inputs.size()));
  std::vector<std::string> names;
  names.reserve(inputs.size());
  for (od_input input : inputs) {
    names.push_back(od_operation_name(input.operation) + (":" + std::to_string(input.index)));
  }
  return names;
}

class GraphTest : public testing::Test {
 protected:
  Context context_ = MakeArithmeticContext();
  Graph graph_{context_};
  od_output x_ = graph_.Placeholder("x", {OD_UNKNOWN_DIM, 3});
  od_output y_ = graph_.Placeholder("y", {5});
};

TEST_F(GraphTest, AnswersQueriesAndRewires) {
  const od_output scaled = graph_.Add("scaled", "Scale", {x_}, {od_attr_float("by", 4)});
  const od_output sum = graph_.Add("sum", "Plus", {scaled, scaled});
  EXPECT_EQ(od_graph_operation_count(graph_.get()), 4);
  EXPECT_EQ(od_graph_operation(graph_.get(), 3), sum.operation);
  EXPECT_EQ(od_graph_operation(graph_.get(), 4), nullptr);
  EXPECT_STREQ(od_operation_op(sum.operation), "Plus");
  EXPECT_EQ(od_operation_attr(scaled.operation, "by")->value.real, 4);
  EXPECT_THAT(Consumers(scaled), ElementsAre("sum:0", "sum:1"));
  EXPECT_EQ(graph_.Infer(sum), "float32[?,3]");

  ASSERT_OK(od_graph_set_input(graph_.get(), {scaled.operation, 0}, y_));
  EXPECT_EQ(od_input_producer({scaled.operation, 0}).operation, y_.operation);
  EXPECT_THAT(Consumers(x_), IsEmpty());
  EXPECT_THAT(Consumers(y_), ElementsAre("scaled:0"));
  EXPECT_EQ(graph_.Infer(sum), "float32[5]");
  EXPECT_FAILS(od_graph_set_input(graph_.get(), {sum.operation, 2}, y_), OD_OUT_OF_RANGE,
               "no input 2");
}

TEST_F(GraphTest, KeepsControlEdgesOnce) {
  for (int i = 0; i < 2; i++) {
    ASSERT_OK(od_graph_add_control_edge(graph_.get(), x_.operation, y_.operation));
  }
  EXPECT_EQ(od_operation_control_input_count(y_.operation), 1);
  EXPECT_EQ(od_operation_control_input(y_.operation, 0), x_.operation);
  EXPECT_EQ(od_operation_control_output_count(x_.operation), 1);
  EXPECT_EQ(od_operation_control_output(x_.operation, 0), y_.operation);
  EXPECT_FAILS(od_graph_add_control_edge(graph_.get(), x_.operation, x_.operation),
               OD_INVALID_ARGUMENT, "itself");
}

TEST_F(GraphTest, AFailedAddLeavesNothing) {
  EXPECT_FAILS(graph_.TryAdd("sum", "Plus", {x_, y_}), OD_INVALID_ARGUMENT,
               "node 'sum' (Plus): the shapes differ");
  EXPECT_FAILS(graph_.TryAdd("sum", "Pluss", {x_, x_}), OD_NOT_FOUND, "did you mean 'Plus'?");
  EXPECT_FAILS(graph_.TryAdd("sum", "Scale", {x_}, {od_attr_int("by", 1)}), OD_INVALID_ARGUMENT);
  EXPECT_FAILS(graph_.TryAdd("sum", "Scale", {{x_.operation, 1}}), OD_OUT_OF_RANGE, "'x:1'");
  EXPECT_FAILS(graph_.TryAdd("x", "Scale", {x_}), OD_ALREADY_EXISTS);
  EXPECT_FAILS(Graph(context_).TryAdd("sum", "Scale", {x_}), OD_INVALID_ARGUMENT, "another graph");
  EXPECT_EQ(od_graph_find(graph_.get(), "sum"), nullptr);
  EXPECT_THAT(Consumers(x_), IsEmpty());
}

TEST_F(GraphTest, InfersThroughShapeArithmetic) {
  EXPECT_EQ(graph_.Infer(graph_.Add("a", "Ones", {graph_.Add("m", "SizeOf", {y_})})), "float32[5]");
  EXPECT_EQ(graph_.Infer(graph_.Add("b", "Ones", {graph_.Add("n", "SizeOf", {x_})})), "float32[?]");
}

TEST_F(GraphTest, InfersPastAnOpWithoutADefinition) {
  const od_output mystery = graph_.Add("mystery", "Mystery", {x_}, {}, OD_OPERATION_UNCHECKED);
  EXPECT_EQ(graph_.Infer(graph_.Add("after", "Scale", {mystery})), "float32[*]");
  od_tensor_spec spec;
  EXPECT_FAILS(od_graph_infer(graph_.get(), mystery, &spec), OD_NOT_FOUND, "'Mystery'");
}

TEST_F(GraphTest, FindsACycle) {
  const od_output a = graph_.Add("a", "Scale", {x_});
  const od_output b = graph_.Add("b", "Scale", {a});
  ASSERT_OK(od_graph_set_input(graph_.get(), {a.operation, 0}, b));
  od_tensor_spec spec;
  EXPECT_FAILS(od_graph_infer(graph_.get(), b, &spec), OD_INVALID_ARGUMENT, "cycle");
  EXPECT_FAILS(Session().Create(graph_, {}, {b}), OD_INVALID_ARGUMENT, "cycle");
}

TEST_F(GraphTest, FindsTensorsByName) {
  graph_.Add("layer/output", "Scale", {x_});
  EXPECT_EQ(graph_.Find("x:12").index, 12);
  od_output found;
  EXPECT_FAILS(od_graph_find_output(graph_.get(), "layer/ouput:0", &found), OD_NOT_FOUND,
               "did you mean 'layer/output'?");
  for (const char *name : {"x:", "x:-1", "x:1a", "x:99999999999"}) {
    EXPECT_FAILS(od_graph_find_output(graph_.get(), name, &found), OD_INVALID_ARGUMENT, name);
  }
}

}  // namespace
}  // namespace odtest
