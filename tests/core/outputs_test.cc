// A call's results are right wherever their memory lies.
#include <cstring>

#include "tests/support/graphs.h"
#include "tests/support/host_ops.h"

namespace odtest {
namespace {

using testing::ElementsAre;

Tensor View(const Tensor &source, int64_t first, int64_t count) {
  od_tensor *view = nullptr;
  Require(od_tensor_view(source.get(), first, ShapeOf({count}), &view));
  return Own(view);
}

od_status PassInputsOn(od_compute *call) {
  for (int64_t i = 0; i < call->input_count; i++) {
    OD_TRY(od_compute_set_output(call, i, call->inputs[i]));
  }
  return OD_OK;
}

od_status CopyInputs(od_compute *call) {
  for (int64_t i = 0; i < call->input_count; i++) {
    const auto *from = static_cast<const float *>(call->inputs[i]->data);
    auto *to = static_cast<float *>(call->outputs[i]->data);
    for (int64_t k = 0; k < call->inputs[i]->count; k++) to[k] = from[k];
  }
  return OD_OK;
}

Context WithPairOp(const ComputeFn &compute, uint64_t flags) {
  Context context = MakeContext({});
  Require(AddOp(context, "Pair", "(a: T, b: T; T: type) -> (c: T, d: T)", LikeFirstInput));
  Require(AddKernel(context, "Pair", compute, {.flags = flags | OD_KERNEL_CONCURRENT}));
  return context;
}

// All four tensors are windows on one buffer. The expected values come from a copy of it.
void CheckEveryAliasing(const Context &context) {
  constexpr int64_t kLength = 3, kPlaces = 6;
  const std::vector<float> before = {1, 2, 3, 4, 5, 6, 7, 8};
  const od_tensor_spec spec = {OD_FLOAT32, od_shape_of(1, &kLength)};
  const Prepared prepared = Prepare(context, "Pair", {spec, spec});
  for (int64_t choice = 0; choice < kPlaces * kPlaces * kPlaces * (kPlaces + 1); choice++) {
    const int64_t a = choice % kPlaces, b = choice / kPlaces % kPlaces;
    const int64_t c = choice / kPlaces / kPlaces % kPlaces,
                  d = choice / kPlaces / kPlaces / kPlaces;
    const bool gives_d = d < kPlaces;
    const Tensor buffer = Floats({8}, before);
    const Tensor views[] = {View(buffer, a, kLength), View(buffer, b, kLength),
                            View(buffer, c, kLength), gives_d ? View(buffer, d, kLength) : nullptr};
    const od_tensor *inputs[] = {views[0].get(), views[1].get()};
    od_tensor *outputs[] = {views[2].get(), views[3].get()};
    od_status status = od_prepared_run(prepared.get(), inputs, outputs);
    if (gives_d && std::abs(c - d) < kLength) {
      ASSERT_TRUE(Fails(status, OD_INVALID_ARGUMENT, {"outputs 0 and 1 share memory"}));
      ASSERT_EQ(Values<float>(buffer), before);
      continue;
    }
    ASSERT_OK(status);
    const Tensor second = gives_d ? views[3] : Own(outputs[1]);
    ASSERT_EQ(Values<float>(views[2]), std::vector<float>(&before[a], &before[a] + kLength))
        << choice;
    ASSERT_EQ(Values<float>(second), std::vector<float>(&before[b], &before[b] + kLength))
        << choice;
  }
}

TEST(GivenOutputs, MayAliasAnyInput) {
  CheckEveryAliasing(WithPairOp(PassInputsOn, OD_KERNEL_SETS_OUTPUTS));
  CheckEveryAliasing(WithPairOp(CopyInputs, 0));
}

TEST(GivenOutputs, SwapStrings) {
  const Context context = WithPairOp(PassInputsOn, OD_KERNEL_SETS_OUTPUTS);
  const Tensor a = Strings({1}, {"first"}), b = Strings({1}, {"second"});
  const Prepared prepared =
      Prepare(context, "Pair", {od_spec_like(a.get()), od_spec_like(b.get())});
  const od_tensor *inputs[] = {a.get(), b.get()};
  od_tensor *outputs[] = {b.get(), a.get()};
  ASSERT_OK(od_prepared_run(prepared.get(), inputs, outputs));
  EXPECT_THAT(StringValues(a), ElementsAre("second"));
  EXPECT_THAT(StringValues(b), ElementsAre("first"));
}

// Each way in which a kernel can make a tensor of one string for both of its outputs.
enum class Way { kOutputTwice, kOwnTensor, kKeptTensor, kView, kBorrowed };

od_status MakeWords(od_compute *call, Way way, od_string word, Tensor *kept) {
  const od_shape scalar = od_shape_of(0, nullptr);
  od_tensor *made = nullptr;
  if (way == Way::kOutputTwice) {
    OD_TRY(od_compute_allocate_output(call, 0, scalar));
    *static_cast<od_string *>(call->outputs[0]->data) = word;
    return od_compute_set_output(call, 1, call->outputs[0]);
  }
  if (way == Way::kBorrowed) {
    void *element = nullptr;
    OD_TRY(od_compute_scratch(call, sizeof word, &element));
    const od_borrowed borrowed = {sizeof borrowed, OD_STRING, scalar, nullptr, element};
    OD_TRY(od_compute_borrow(call, &borrowed, &made));
  } else {
    OD_TRY(od_tensor_allocate(nullptr, OD_STRING, scalar, &made));
  }
  const Tensor words = Own(made);
  *static_cast<od_string *>(made->data) = word;
  if (way == Way::kKeptTensor) *kept = words;
  OD_TRY(od_compute_set_output(call, 0, made));
  return way == Way::kView ? od_compute_view_output(call, 1, made, 0, scalar)
                           : od_compute_set_output(call, 1, made);
}

TEST(Strings, OutliveTheScratchMemoryThatTheyWereWrittenIn) {
  for (const Way way :
       {Way::kOutputTwice, Way::kOwnTensor, Way::kKeptTensor, Way::kView, Way::kBorrowed}) {
    Tensor kept;
    const Context context = MakeContext({});
    ASSERT_OK(AddOp(context, "Word", "(x: int32) -> (word: string, again: string)"));
    ASSERT_OK(AddKernel(context, "Word", [&](od_compute *call) {
      void *text = nullptr;
      OD_TRY(od_compute_scratch(call, 8, &text));
      memset(text, 'a' + *static_cast<const int32_t *>(call->inputs[0]->data), 8);
      return MakeWords(call, way, {static_cast<char *>(text), 3}, &kept);
    }));
    std::vector<Tensor> words;
    RunOp(context, "Word", {Ints({}, {0})});
    ASSERT_OK(TryRun(context, "Word", {Ints({}, {1})}, {}, &words));
    RunOp(context, "Word", {Ints({}, {2})});
    for (const Tensor &each : words) EXPECT_THAT(StringValues(each), ElementsAre("bbb"));
  }
}

TEST(Strings, MayPointIntoAnInputThatTheKernelHasTakenAndChanged) {
  const Context context = MakeContext({});
  ASSERT_OK(AddOp(context, "Copy", "(x: string) -> (y: string)", LikeFirstInput));
  ASSERT_OK(AddKernel(context, "Copy", [](od_compute *call) {
    return od_tensor_copy_elements(call->outputs[0], 0, call->inputs[0], 0, 1);
  }));
  ASSERT_OK(AddOp(context, "Split", "(x: string) -> (head: string, tail: string)"));
  ASSERT_OK(AddKernel(context, "Split", [](od_compute *call) {
    const Tensor taken = Own(od_compute_take_input(call, 0));
    void *head = nullptr;
    OD_TRY(od_compute_scratch(call, 4, &head));
    OD_TRY(od_compute_allocate_output(call, 1, od_shape_of(0, nullptr)));
    auto *word = static_cast<od_string *>(taken->data);
    *static_cast<od_string *>(call->outputs[1]->data) = {word->data + 4, word->size - 4};
    *word = {static_cast<char *>(memcpy(head, word->data, 4)), 4};
    return od_compute_set_output(call, 0, taken.get());
  }));
  Graph graph(context);
  const od_output x = graph.Placeholder("x", {}, OD_STRING);
  const od_output head = graph.Add("split", "Split", {graph.Add("copy", "Copy", {x})});
  const Session session(graph, {x}, {head, {head.operation, 1}});
  session.Run({Strings({}, {"warm up"})});
  const std::vector<Tensor> parts = session.Run({Strings({}, {"headtail"})});
  session.Run({Strings({}, {"something else"})});
  EXPECT_THAT(StringValues(parts[0]), ElementsAre("head"));
  EXPECT_THAT(StringValues(parts[1]), ElementsAre("tail"));
}

TEST(Budget, HoldsForWhatAKernelAllocatesOnTheFastPath) {
  const Context context = MakeContext({}, {.memory_budget_bytes = 64 << 10});
  ASSERT_OK(AddOp(context, "Use", "(sizes: int32) -> (y: int32)", LikeFirstInput));
  const auto use = [](od_compute *call) {
    const auto *sizes = static_cast<const int32_t *>(call->inputs[0]->data);
    void *scratch = nullptr;
    for (int i = 0; i < 3; i++) OD_TRY(od_compute_scratch(call, sizes[1], &scratch));
    od_tensor *tensor = nullptr;
    od_status status = call->host->tensor_allocate(nullptr, OD_UINT8, ShapeOf({sizes[0]}), &tensor);
    call->host->tensor_release(tensor);
    return status;
  };
  ASSERT_OK(AddKernel(context, "Use", use, {.flags = OD_KERNEL_CONCURRENT}));
  const Tensor y = Ints({2}, {0, 0});
  const Prepared prepared = Prepare(context, "Use", {od_spec_like(y.get())});
  const auto run = [&](int32_t tensor_bytes, int32_t scratch_bytes) {
    const Tensor sizes = Ints({2}, {tensor_bytes, scratch_bytes});
    const od_tensor *input = sizes.get();
    od_tensor *output = y.get();
    return od_prepared_run(prepared.get(), &input, &output);
  };
  EXPECT_OK(run(1000, 1000));
  EXPECT_FAILS(run(1 << 20, 0), OD_RESOURCE_EXHAUSTED, "a budget of 65536");
  EXPECT_FAILS(run(0, 30000), OD_RESOURCE_EXHAUSTED, "scratch");
}

TEST(Objects, ThatNestDeeplyAreDestroyedOnASmallStack) {
  static int live;
  static const od_object_type kBox = {
      sizeof kBox, "box",
      [](void *inner) {
        live--;
        od_tensor_release(static_cast<od_tensor *>(inner));
      },
      [](const void *, void **) { return od_errorf(OD_UNIMPLEMENTED, "a box is not copied"); }};
  const Context context = MakeContext({});
  ASSERT_OK(AddOp(context, "Box", "(x: T; T: type) -> (box: variant)"));
  ASSERT_OK(AddKernel(context, "Box", [](od_compute *call) {
    od_tensor *box = nullptr;
    live++;
    OD_TRY(
        od_compute_wrap_object(call, OD_VARIANT, &kBox, od_tensor_retain(call->inputs[0]), &box));
    return od_compute_set_output(call, 0, Own(box).get());
  }));
  Tensor box = Ints({}, {0});
  for (int depth = 0; depth < 20000; depth++) box = RunOp(context, "Box", {box});
  EXPECT_EQ(live, 20000);
  OnSmallStack([&] { box.reset(); });
  EXPECT_EQ(live, 0);
}

}  // namespace
}  // namespace odtest
