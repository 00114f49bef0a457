#include <cmath>
#include <random>

#include "tests/support/host_ops.h"

namespace odtest {
namespace {

using testing::ElementsAre;

class Schema : public testing::Test {
 protected:
  // Registers an op whose Create_fn is `inspect`.
  void Define(const char *signature, const std::function<void(od_node *)> &inspect = {}) {
    Require(AddOp(context_, "Op", signature));
    Require(AddKernelFactory(context_, "Op", [this, inspect](od_node *node, ComputeFn *compute) {
      if (inspect) inspect(node);
      creates_++;
      *compute = [](od_compute *) { return OD_OK; };
      return OD_OK;
    }));
  }

  od_status Call(const std::vector<Tensor> &inputs, const Attrs &attrs = {}) {
    return TryRun(context_, "Op", inputs, attrs);
  }

  Context context_ = MakeContext({});
  int creates_ = 0;
  Tensor float_ = Floats({}, {1});
  Tensor int_ = Ints({}, {1});
};

TEST_F(Schema, GivesDefaultsOfEveryKind) {
  Define(
      "(; i: int = -3, f: float = 1e-6, low: float = -inf, b: bool = true, s: string = 'a, b',"
      "   t: type = bfloat16, shape: shape = [2, ?], any: shape = [*], is: list(int) = [1, 2],"
      "   ss: list(string) = ['x', \"y\"], shapes: list(shape) = [[], [3]],"
      "   fs: list(function) = []) -> ()",
      [](od_node *node) {
        EXPECT_EQ(od_node_int(node, "i"), -3);
        EXPECT_EQ(od_node_float(node, "f"), 1e-6);
        EXPECT_EQ(od_node_float(node, "low"), -INFINITY);
        EXPECT_TRUE(od_node_bool(node, "b"));
        EXPECT_STREQ(od_node_string(node, "s"), "a, b");
        EXPECT_EQ(od_node_type(node, "t"), OD_BFLOAT16);
        const auto shape = [&](const char *name) {
          return std::string(
              od_shape_format(od_node_attr(node, name, OD_ATTR_SHAPE)->value.shape).text);
        };
        EXPECT_EQ(shape("shape"), "[2,?]");
        EXPECT_EQ(shape("any"), "[*]");
        EXPECT_EQ(od_node_list(node, "is", OD_ATTR_INT)->value.integers[1], 2);
        EXPECT_STREQ(od_node_list(node, "ss", OD_ATTR_STRING)->value.strings[1].data, "y");
        EXPECT_EQ(od_node_list(node, "shapes", OD_ATTR_SHAPE)->value.shapes[1].dims[0], 3);
        EXPECT_EQ(od_node_list(node, "fs", OD_ATTR_FUNCTION)->count, 0);
      });
  EXPECT_OK(Call({}));
  EXPECT_EQ(creates_, 1);
}

TEST_F(Schema, CarriesTensorsAndFunctions) {
  Define("(; t: list(tensor), f: function) -> ()", [](od_node *node) {
    EXPECT_EQ(od_node_list(node, "t", OD_ATTR_TENSOR)->value.tensors[1]->dtype, OD_INT32);
    const od_function_ref function = od_node_attr(node, "f", OD_ATTR_FUNCTION)->value.function;
    EXPECT_STREQ(function.name, "body");
    EXPECT_EQ(function.attrs[0].value.integer, 5);
  });
  const od_tensor *tensors[] = {float_.get(), int_.get()};
  const od_attr inner = od_attr_int("n", 5);
  EXPECT_OK(Call({}, {od_attr_list("t", OD_ATTR_TENSOR, 2, tensors),
                      od_attr_function("f", {"body", &inner, 1})}));
  EXPECT_EQ(creates_, 1);
}

TEST_F(Schema, InfersTypesAndLengthsFromInputs) {
  Define("(a: N * T, b: N * int32, axis: I; N: int >= 1, T: real, I: index = int64) -> ()",
         [](od_node *node) {
           EXPECT_EQ(od_node_int(node, "N"), 2);
           EXPECT_EQ(od_node_type(node, "T"), OD_FLOAT32);
           EXPECT_EQ(od_node_type(node, "I"), OD_INT32);
         });
  EXPECT_OK(Call({float_, float_, int_, int_, int_}));
  EXPECT_FAILS(Call({float_, int_, int_, int_, int_}), OD_INVALID_ARGUMENT,
               "input 1 ('a') must be float32, as T is, but is int32");
  EXPECT_FAILS(Call({float_, int_}), OD_INVALID_ARGUMENT, "but got 2");
  EXPECT_FAILS(Call({int_}), OD_INVALID_ARGUMENT, "'N' is 0", "at least 1");
  EXPECT_FAILS(Call({float_, int_, float_}), OD_INVALID_ARGUMENT, "'I' is float32", "int32, int64");
}

TEST_F(Schema, InfersAListOfTypes) {
  Define("(data: T; T: list({floating, int32}) >= 1) -> ()", [](od_node *node) {
    const od_attr *types = od_node_list(node, "T", OD_ATTR_TYPE);
    EXPECT_THAT(std::vector<od_dtype>(types->value.types, types->value.types + types->count),
                ElementsAre(OD_INT32, OD_FLOAT32));
  });
  EXPECT_OK(Call({int_, float_}));
  EXPECT_FAILS(Call({Strings({}, {"s"})}), OD_INVALID_ARGUMENT, "'T' is string");
}

TEST_F(Schema, RefusesWrongAttributes) {
  Define("(; epsilon: float = 1, mode: {'up', 'down'}, n: list(int) >= 2 = [1, 1]) -> ()");
  const od_attr up = od_attr_string("mode", "up");
  EXPECT_OK(Call({}, {up, od_attr_int("_note", 1)}));
  EXPECT_FAILS(Call({}, {up, od_attr_float("epsilom", 1)}), OD_INVALID_ARGUMENT,
               "no attribute 'epsilom'", "did you mean 'epsilon'?");
  EXPECT_FAILS(Call({}, {up, od_attr_int("epsilon", 1)}), OD_INVALID_ARGUMENT,
               "'epsilon' must be of kind float, but is of kind int");
  EXPECT_FAILS(Call({}), OD_INVALID_ARGUMENT, "'mode'", "must be given");
  EXPECT_FAILS(Call({}, {od_attr_string("mode", "left")}), OD_INVALID_ARGUMENT, "'left'",
               "'up', 'down'");
  EXPECT_FAILS(Call({}, {up, up}), OD_INVALID_ARGUMENT, "twice");
  EXPECT_FAILS(Call({}, {up, od_attr_list("n", OD_ATTR_INT, 0, nullptr)}), OD_INVALID_ARGUMENT,
               "length", "at least 2");
  EXPECT_FAILS(Call({}, {up, od_attr_list("n", OD_ATTR_INT, 2, nullptr)}), OD_INVALID_ARGUMENT);
}

TEST_F(Schema, ReportsAKernelThatMisreadsAnAttribute) {
  Define("(; size: int = 1, which: int = 0) -> ()", [](od_node *node) {
    if (od_node_int(node, "which")) {
      EXPECT_EQ(od_node_float(node, "size"), 0);
    } else {
      EXPECT_STREQ(od_node_string(node, "sise"), "");
    }
  });
  EXPECT_FAILS(Call({}), OD_INVALID_ARGUMENT, "no attribute 'sise'");
  EXPECT_FAILS(Call({}, {od_attr_int("which", 1)}), OD_INVALID_ARGUMENT, "'size' as float");
}

TEST_F(Schema, LimitsTheNumberOfOutputs) {
  Define("(; n: int) -> (y: n * float32)");
  EXPECT_FAILS(Call({}, {od_attr_int("n", INT64_MAX)}), OD_INVALID_ARGUMENT, "1048576");
  EXPECT_FAILS(Call({}, {od_attr_int("n", -1)}), OD_INVALID_ARGUMENT, "-1 tensors");
}

TEST_F(Schema, SaysWhatIsWrongWithASignature) {
  const std::pair<const char *, const char *> flaws[] = {
      {"", "expected '(' at the end"},
      {"(x float32) -> ()", "expected ':' at column 4"},
      {"(x: float) -> ()", "the type of 'x', float"},
      {"(x: T; T: {float32, int23}) -> ()", "int23"},
      {"(x: N * int32; N: float) -> ()", "not an int attribute"},
      {"(x: int32, x: int32) -> ()", "'x' is declared twice"},
      {"(; a: int, a: int) -> ()", "'a' is declared twice"},
      {"(; a: int = 1.5) -> ()", "integer"},
      {"(; a: int >= 2 = 1) -> ()", "in its default"},
      {"(; a: string = 'open) -> ()", "text in quotes"},
      {"() -> () extra", "nothing more"},
  };
  for (const auto &[signature, fragment] : flaws) {
    EXPECT_FAILS(AddOp(context_, "Op", signature), OD_INVALID_ARGUMENT, "of Op", fragment);
  }
}

TEST_F(Schema, SurvivesMangledSignatures) {
  const std::string whole =
      "(a: N * T; N: int >= 1, T: {real, bool} = int8, s: list(shape) = [[?, 2]], m: {'x'}) -> (b: "
      "T)";
  std::mt19937 random(3);
  int refused = 0;
  for (int round = 0; round < 2000; round++) {
    std::string mangled = whole;
    mangled[random() % whole.size()] = whole[random() % whole.size()];
    mangled.erase(random() % whole.size(), random() % 4);
    od_status status = AddOp(context_, ("Op" + std::to_string(round)).c_str(), mangled.c_str());
    if (!status) continue;
    refused++;
    EXPECT_FAILS(status, OD_INVALID_ARGUMENT);
  }
  EXPECT_GT(refused, 1000);
}

TEST_F(Schema, ParsesAnAttributeFromText) {
  Define("(; mode: string = '', sizes: list(int) = []) -> ()");
  const od_schema *schema = nullptr;
  ASSERT_OK(od_context_find_op(context_.get(), "Op", &schema));
  od_list *list = nullptr;
  ASSERT_OK(od_schema_parse_attr(schema, "mode", "SAME", &list));
  EXPECT_STREQ(static_cast<const od_attr *>(list->items[0])->value.string.data, "SAME");
  od_list_free(list);
  EXPECT_FAILS(od_schema_parse_attr(schema, "sizes", "[1, x]", &list), OD_INVALID_ARGUMENT,
               "'sizes', of kind list(int)");
}

}  // namespace
}  // namespace odtest
