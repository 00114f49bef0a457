// tests/sdk/python/test_isolation.py has each kind of accident. This has what needs the C API.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <malloc.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <random>
#include <thread>

#include "tests/sdk/isolate/host.h"

namespace odtest {
namespace {

using testing::HasSubstr;

bool IsAll(const Tensor &tensor, float value) {
  const auto *data = static_cast<const float *>(tensor->data);
  return std::count(data, data + tensor->count, value) == tensor->count;
}

std::string RunByName(const Context &context, const char *op, const std::vector<Tensor> &inputs,
                      Tensor *out_first = nullptr) {
  std::vector<const od_tensor *> given(inputs.size());
  std::transform(inputs.begin(), inputs.end(), given.begin(),
                 [](const Tensor &x) { return x.get(); });
  const od_op_call call = CallOf(op);
  od_tensor *outputs[8] = {};
  int64_t count = 8;
  std::string error = Text(od_run(context.get(), &call, given.data(),
                                  static_cast<int64_t>(given.size()), outputs, &count));
  if (out_first && outputs[0]) out_first->reset(od_tensor_retain(outputs[0]), od_tensor_release);
  for (od_tensor *each : outputs) od_tensor_release(each);
  return error;
}

TEST(Isolation, AConstantIsSentAgainToANewWorkerAndCannotBeWritten) {
  const Tensor x = Filled(5000, 3), y = Filled(5000, 0);
  const Prepared twice = PrepareTwice(OpenAccidents(true), x, true);
  EXPECT_THAT(Text(RunTwice(twice, x, Number(kScribble), y)), HasSubstr("SIGSEGV"));
  EXPECT_TRUE(IsAll(y, 0));
  EXPECT_EQ(Text(RunTwice(twice, x, Number(kNone), y)), "");
  EXPECT_TRUE(IsAll(x, 3) && IsAll(y, 6));
}

TEST(Isolation, AnOutputThatIsAnInputSharesItsMemory) {
  const Tensor x = Filled(3, 1);
  Tensor y;
  ASSERT_EQ(RunByName(OpenAccidents(true), "Delay", {x}, &y), "");
  EXPECT_EQ(y->data, x->data);
}

TEST(Isolation, ARunsDeadlineStopsAKernelWhetherOrNotItPolls) {
  const Context context = OpenAccidents(true);
  for (const Accident accident : {kPoll, kHang}) {
    od_graph *graph;
    Must(od_graph_create(context.get(), &graph));
    const Tensor values[] = {Filled(2, 1), Number(accident)};
    od_output inputs[2] = {}, result = {};
    for (int i = 0; i < 2; i++) {
      const od_attr dtype = od_attr_type("dtype", values[i]->dtype);
      const od_operation_def def = {sizeof def, 0, i ? "accident" : "x", "Placeholder", nullptr, 0,
                                    &dtype,     1};
      Must(od_graph_add(graph, &def, &inputs[i].operation));
    }
    const od_operation_def def = {sizeof def, 0, "y", "Twice", inputs, 2, nullptr, 0};
    Must(od_graph_add(graph, &def, &result.operation));
    od_session_options options = {};
    options.struct_size = sizeof options;
    options.feeds = inputs;
    options.feed_count = 2;
    options.fetches = &result;
    options.fetch_count = 1;
    od_session *session;
    Must(od_session_create(graph, &options, &session));
    od_run_options limits = {};
    limits.struct_size = sizeof limits;
    limits.timeout_ns = 200000000;
    const od_tensor *feeds[] = {values[0].get(), values[1].get()};
    od_tensor *fetched;
    const std::string error = Text(od_session_run(session, &limits, feeds, &fetched));
    EXPECT_THAT(error, testing::AllOf(HasSubstr("DEADLINE_EXCEEDED"),
                                      testing::Not(HasSubstr("did not return"))));
    od_session_release(session);
    od_graph_release(graph);
  }
}

// Calls each of the plugin's ops on a few shapes, and gives all the errors.
std::string Exercise(const Context &context, const std::string &path) {
  od_list *ops;
  std::string errors = Text(od_context_list_plugin_ops(context.get(), path.c_str(), &ops));
  if (!errors.empty()) return errors;
  const std::vector<std::vector<int64_t>> shapes[] = {
      {{4}, {4}}, {{0}, {0}}, {{3, 4}, {4}}, {{2, 3, 4}, {4}}, {{4, 4}, {4, 4}}, {{4}, {}}};
  for (int64_t i = 0; i < ops->count; i++) {
    const od_schema *schema;
    if (!Text(od_context_find_op(context.get(), static_cast<const char *>(ops->items[i]), &schema))
             .empty())
      continue;
    for (const auto &pair : shapes) {
      std::vector<Tensor> inputs;
      for (int64_t k = 0; k < schema->input_count; k++) {
        const od_dtype dtype = schema->inputs[k]->dtype;
        inputs.push_back(Zeros(od_dtype_bits(dtype) ? dtype : OD_FLOAT32, pair[k > 0]));
      }
      errors += RunByName(context, schema->name, inputs);
      if (errors.find("did not return") != std::string::npos) break;
    }
  }
  od_list_free(ops);
  return errors;
}

TEST(Isolation, NoFaultyPluginHarmsTheHostOrAnotherPlugin) {
  std::map<std::string, std::string> errors;
  for (const auto &file : std::filesystem::directory_iterator("tests/sdk/conformance")) {
    SCOPED_TRACE(file.path());
    const Context context = OpenAccidents(true, 5000);
    errors[file.path().stem()] = Exercise(context, file.path());
    Tensor doubled, sum;
    ASSERT_EQ(RunByName(context, "Twice", {Filled(9, 2), Number(kNone)}, &doubled), "");
    ASSERT_EQ(RunByName(context, "Sub", {doubled, Filled(9, 1)}, &sum), "");
    EXPECT_TRUE(IsAll(sum, 3));
  }
  EXPECT_THAT(errors["weigh-crashes_on_rank_3"], HasSubstr("the worker of plugin 'weigh'"));
  EXPECT_THAT(errors["weigh-exits"], HasSubstr("exited with status 0"));
  EXPECT_THAT(errors["weigh-hangs"], HasSubstr("did not return within 5 s"));
  EXPECT_THAT(errors["loading-init_crashes"], HasSubstr("aborted with SIGABRT"));
  EXPECT_THAT(errors["device-none"], HasSubstr("cannot be isolated"));
  EXPECT_THAT(errors["throwing-none"], testing::Not(HasSubstr("its worker")));
}

int64_t CountDescriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

int64_t CountSharedMappings() {
  std::ifstream maps("/proc/self/maps");
  int64_t count = 0;
  for (std::string line; std::getline(maps, line);)
    count += line.find("opdock worker") != std::string::npos;
  return count;
}

// A sanitizer's heap, which holds on to what is freed, is not counted.
size_t HeapBytes() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

// Gives how many calls failed.
int Soak(const Context &context, int calls) {
  std::atomic<int> started{0}, failed{0};
  std::vector<std::thread> threads;
  threads.reserve(8);
  for (unsigned seed = 0; seed < 8; seed++) {
    threads.emplace_back([&, seed] {
      std::mt19937 random(seed);
      for (int number; (number = started++) < calls;) {
        Tensor result;
        if (number % 100 == 99 && RunByName(context, "ProcessId", {Number(0)}, &result).empty()) {
          usleep(static_cast<useconds_t>(random() % 200));
          kill(*static_cast<int32_t *>(result->data), SIGKILL);
        }
        const auto value = static_cast<float>(number);
        const std::string error = RunByName(
            context, "Twice",
            {Filled(static_cast<int64_t>(1 + random() % 4000), value), Number(kNone)}, &result);
        failed += !error.empty();
        EXPECT_TRUE(error.empty() ? IsAll(result, 2 * value)
                                  : error.find("was killed") != std::string::npos)
            << error;
      }
    });
  }
  for (std::thread &each : threads) each.join();
  return failed;
}

TEST(Isolation, KillingWorkersUnderLoadGivesNoWrongResultAndLeaksNothing) {
  const int64_t descriptors = CountDescriptors();
  {
    const Context context = OpenAccidents(true);
    Soak(context, 2000);
    const size_t heap = HeapBytes();
    EXPECT_LE(Soak(context, 10000), 8 * 100);
    // A plugin has its copy; a worker has a socket, a control page and a lane for each thread.
    EXPECT_LE(CountDescriptors(), descriptors + 2 + 2 + 8);
    EXPECT_LE(CountSharedMappings(), 1 + 8);
    EXPECT_LE(HeapBytes(), heap + (1 << 18));
  }
  EXPECT_EQ(CountSharedMappings(), 0);
  EXPECT_EQ(CountDescriptors(), descriptors);
}

}  // namespace
}  // namespace odtest
