// Counts and fails the process's allocations, by replacing malloc.
#include <link.h>
#include <sys/auxv.h>

#include <cerrno>
#include <filesystem>

#include "opdock/model.h"
#include "tests/support/graphdef_writer.h"
#include "tests/support/graphs.h"

namespace {

int64_t allocations = 0;
int64_t live_blocks = 0;
int64_t failing_allocation = -1;

bool ShouldFail() {
  if (allocations++ != failing_allocation) return false;
  errno = ENOMEM;
  return true;
}

// The dynamic linker keeps tables, and loses a block or two when it runs out of memory. Its
// allocations fail like any other, but are not counted as live.
void *linker_blocks[4096];
size_t linker_block_count = 0;

bool IsInLinker(const void *code) {
  static const uintptr_t start = getauxval(AT_BASE);
  static const uintptr_t size = [] {
    const auto *header = reinterpret_cast<const ElfW(Ehdr) *>(start);  // NOLINT(*-int-to-ptr)
    const auto *segments = reinterpret_cast<const ElfW(Phdr) *>(
        reinterpret_cast<const char *>(header) + header->e_phoff);
    uintptr_t end = 0;
    for (int i = 0; i < header->e_phnum; i++)
      end = std::max(end, segments[i].p_vaddr + segments[i].p_memsz);
    return end;
  }();
  return reinterpret_cast<uintptr_t>(code) - start < size;
}

void *Counted(void *block, const void *caller) {
  if (block && IsInLinker(caller) && linker_block_count < std::size(linker_blocks)) {
    linker_blocks[linker_block_count++] = block;
  } else {
    live_blocks += block != nullptr;
  }
  return block;
}

void Uncount(void *block) {
  void **found = std::find(linker_blocks, linker_blocks + linker_block_count, block);
  if (found < linker_blocks + linker_block_count) {
    *found = linker_blocks[--linker_block_count];
  } else {
    live_blocks -= block != nullptr;
  }
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {
void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);
void __libc_free(void *);

void *malloc(size_t bytes) noexcept {
  return ShouldFail() ? nullptr : Counted(__libc_malloc(bytes), __builtin_return_address(0));
}
void *calloc(size_t count, size_t bytes) noexcept {
  return ShouldFail() ? nullptr : Counted(__libc_calloc(count, bytes), __builtin_return_address(0));
}
void *realloc(void *block, size_t bytes) noexcept {
  if (ShouldFail()) return nullptr;
  Uncount(block);
  return Counted(__libc_realloc(block, bytes), __builtin_return_address(0));
}
void *aligned_alloc(size_t alignment, size_t bytes) noexcept {
  return ShouldFail() ? nullptr
                      : Counted(__libc_memalign(alignment, bytes), __builtin_return_address(0));
}
void free(void *block) noexcept {
  Uncount(block);
  __libc_free(block);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace odtest {
namespace {

const char *const kPlugins[] = {"plugins/std/std.so", "plugins/cpu/cpu.so"};

Context StandardContext() { return MakeContext({kPlugins[0], kPlugins[1]}, {.thread_count = 1}); }

Tensor Ones(const Dims &dims) { return Floats(dims, std::vector<float>(dims[0] * dims[1], 1)); }

TEST(Allocation, APreparedOpMakesNone) {
  const Context context = StandardContext();
  const Tensor x = Ones({70, 70});
  const Tensor result = Ones({70, 70});
  const Dims open = {OD_UNKNOWN_DIM, 70};
  for (const char *op : {"AddV2", "MatMul"}) {
    for (const od_tensor_spec &spec : {od_spec_like(x.get()), {OD_FLOAT32, ShapeOf(open)}}) {
      const Prepared prepared = Prepare(context, op, {spec, spec});
      const od_tensor *inputs[] = {x.get(), x.get()};
      od_tensor *output = result.get();
      ASSERT_OK(od_prepared_run(prepared.get(), inputs, &output));
      const int64_t before = allocations;
      for (int i = 0; i < 10; i++) Require(od_prepared_run(prepared.get(), inputs, &output));
      EXPECT_EQ(allocations - before, 0) << op;
    }
  }
  EXPECT_THAT(Values<float>(result), testing::Each(70));
}

TEST(Allocation, ARunMakesOnlyItsResult) {
  Graph graph(StandardContext());
  const od_output x = graph.Placeholder("x", {OD_UNKNOWN_DIM, 8});
  od_output last = x;
  for (int i = 0; i < 20; i++) last = graph.Add(std::to_string(i), "MatMul", {last, x});
  const Session session(graph, {x}, {last});
  const Tensor input = Ones({8, 8});
  session.Run({input});
  const od_tensor *feed = input.get();
  od_tensor *fetch = nullptr;
  const int64_t before = allocations;
  Require(od_session_run(session.get(), nullptr, &feed, &fetch));
  EXPECT_EQ(allocations - before, 1);
  od_tensor_release(fetch);
}

// `attempt` allocates nothing of its own, and gives its result unless it fails.
void FailEachAllocation(const std::function<od_status(float *)> &attempt, float wanted) {
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  float result = 0;
  ASSERT_OK(attempt(&result));
  ASSERT_EQ(result, wanted);
  const int64_t descriptors_before = descriptors();
  int failures = 0;
  for (int64_t nth = 0, made = 1; nth <= made; nth++) {
    const int64_t live_before = live_blocks;
    const int64_t start = allocations;
    failing_allocation = start + nth;
    od_status status = attempt(&result);
    made = std::max(made, allocations - start);
    failing_allocation = -1;
    const bool is_wrong = !status && result != wanted;
    failures += status != nullptr;
    od_status_free(status);
    ASSERT_EQ(live_blocks, live_before) << "allocation " << nth;
    ASSERT_FALSE(is_wrong) << "allocation " << nth;
  }
  EXPECT_GT(failures, 100);
  EXPECT_EQ(descriptors(), descriptors_before);
}

struct Held {
  od_context *context = nullptr;
  od_model *model = nullptr;
  od_graph *graph = nullptr;
  od_session *session = nullptr;
  od_prepared *prepared = nullptr;
  od_tensor *tensors[3] = {};

  od_status Plan(od_graph *from, od_output feed, od_output fetch) {
    const od_session_options plan = {sizeof plan, 0, &feed, 1, nullptr, &fetch, 1};
    return od_session_create(from, &plan, &session);
  }

  ~Held() {
    for (od_tensor *tensor : tensors) od_tensor_release(tensor);
    od_prepared_release(prepared);
    od_session_release(session);
    od_graph_release(graph);
    od_model_release(model);
    od_context_release(context);
  }
};

TEST(Allocation, FailingAnyOneOfALoadARunAndAnUnloadGivesAnErrorOrTheRightResultAndNoLeak) {
  const std::string model = PlaceholderDef("x", OD_FLOAT32, {-1, 2}) +
                            ConstDef("w", Floats({2, 1}, {-3, -4})) + NodeDef("n", "Neg", {"w"}) +
                            NodeDef("p", "MatMul", {"x", "n"}) + NodeDef("r", "Relu", {"p", "^w"}) +
                            NodeDef("m", "Neg", {"r"}) + NodeDef("y", "Abs", {"m"});
  const Tensor ones = Ones({1, 2});
  const od_tensor *input = ones.get();
  FailEachAllocation(
      [&](float *result) -> od_status {
        Held held;
        const od_context_options options = {
            sizeof options, OD_CONTEXT_NO_DISCOVERY | OD_CONTEXT_NO_TRIAL, kPlugins, 2, 1};
        OD_TRY(od_context_create(&options, &held.context));
        OD_TRY(od_graphdef_import(held.context, model.data(), model.size(), &held.graph));
        OD_TRY(held.Plan(held.graph, {od_graph_find(held.graph, "x"), 0},
                         {od_graph_find(held.graph, "y"), 0}));
        OD_TRY(od_session_run(held.session, nullptr, &input, &held.tensors[0]));
        const od_op_call call = {sizeof call, 0, "AddV2"};
        const od_tensor *both[] = {held.tensors[0], held.tensors[0]};
        int64_t count = 1;
        OD_TRY(od_run(held.context, &call, both, 2, &held.tensors[1], &count));
        *result = *static_cast<float *>(held.tensors[1]->data);
        OD_TRY(od_context_unload_plugin(held.context, "cpu"));
        return od_context_unload_plugin(held.context, "std");
      },
      14);
}

TEST(Allocation, TheSameForATrialAndAReload) {
  setenv("OPDOCK_TRIAL_PROGRAM", std::filesystem::absolute("core/opdock-trial").c_str(), 1);
  setenv("LD_LIBRARY_PATH", std::filesystem::absolute("core").c_str(), 1);
  setenv("XDG_CACHE_HOME", MakeTempFolder().c_str(), 1);
  const std::string folder = MakeTempFolder();
  WriteFile(folder + "/stamp.so", ReadFile("tests/fixtures/stamp_1.so"));
  const std::string model = PlaceholderDef("x", OD_INT32, {}) + NodeDef("y", "Stamp", {"x"});
  const Tensor zero = Ints({}, {0});
  const od_tensor *input = zero.get();
  FailEachAllocation(
      [&](float *result) -> od_status {
        Held held;
        const char *path = folder.c_str();
        const od_context_options options = {.struct_size = sizeof options,
                                            .flags = OD_CONTEXT_NO_DISCOVERY,
                                            .plugin_paths = &path,
                                            .plugin_path_count = 1,
                                            .memory_budget_bytes = 4096};
        OD_TRY(od_context_create(&options, &held.context));
        OD_TRY(od_graphdef_import(held.context, model.data(), model.size(), &held.graph));
        OD_TRY(held.Plan(held.graph, {od_graph_find(held.graph, "x"), 0},
                         {od_graph_find(held.graph, "y"), 0}));
        const od_op_call call = {sizeof call, 0, "Stamp"};
        const od_tensor_spec spec = od_spec_like(input);
        OD_TRY(od_prepare(held.context, &call, &spec, 1, &held.prepared));
        int64_t count = 1;
        OD_TRY(od_run(held.context, &call, &input, 1, &held.tensors[0], &count));
        OD_TRY(od_context_reload_plugin(held.context, "stamp"));
        OD_TRY(od_session_run(held.session, nullptr, &held.tensors[0], &held.tensors[1]));
        OD_TRY(od_prepared_run(held.prepared, &held.tensors[1], &held.tensors[2]));
        *result = static_cast<float>(*static_cast<int32_t *>(held.tensors[2]->data));
        return OD_OK;
      },
      111111);
  unsetenv("OPDOCK_TRIAL_PROGRAM");
}

// These are the fuzzers' seeds: see tests/fuzz/make_seeds.py.
TEST(Allocation, TheSameForLoopsAndSavedModels) {
  const Context context = MakeContext(
      {kPlugins[0], kPlugins[1], "plugins/tensor_array/tensor_array.so"}, {.thread_count = 1});
  const Tensor zero = Ints({}, {0}), tens = Floats({2}, {10, 10});
  for (const std::string form : {"dataflow", "functions"}) {
    const std::string model = ReadFile("tests/fuzz/seeds/graphdef/" + form);
    FailEachAllocation(
        [&, input = zero.get()](float *result) -> od_status {
          Held held;
          OD_TRY(od_graphdef_import(context.get(), model.data(), model.size(), &held.graph));
          OD_TRY(held.Plan(
              held.graph, {od_graph_find(held.graph, "Placeholder"), 0},
              {od_graph_operation(held.graph, od_graph_operation_count(held.graph) - 1), 0}));
          OD_TRY(od_session_run(held.session, nullptr, &input, &held.tensors[0]));
          const auto *rows = static_cast<int32_t *>(held.tensors[0]->data);
          *result = static_cast<float>(rows[1] * 100 + rows[2] * 10 + rows[5]);
          return OD_OK;
        },
        812);
  }
  for (const std::string form : {"references", "functions"}) {
    const std::string folder = MakeTempFolder(), separator = "<next file>";
    std::string rest = ReadFile("tests/fuzz/seeds/saved_model/" + form).append(separator);
    std::filesystem::create_directory(folder + "/variables");
    for (const char *file : {"/variables/variables.index",
                             "/variables/variables.data-00000-of-00001", "/saved_model.pb"}) {
      WriteFile(folder + file, rest.substr(0, rest.find(separator)));
      rest.erase(0, rest.find(separator) + separator.size());
    }
    FailEachAllocation(
        [&, input = tens.get()](float *result) -> od_status {
          Held held;
          OD_TRY(od_model_load(context.get(), folder.c_str(), nullptr, &held.model));
          const od_signature *signature = od_model_chosen_signature(held.model);
          OD_TRY(held.Plan(od_model_graph(held.model), signature->inputs[0]->tensor,
                           signature->outputs[0]->tensor));
          OD_TRY(od_session_run(held.session, nullptr, &input, &held.tensors[0]));
          *result = static_cast<float *>(held.tensors[0]->data)[1];
          return OD_OK;
        },
        20);
  }
}

TEST(Allocation, ABudgetBoundsWhatKernelsAndModelsHoldTogether) {
  const Context context = MakeContext({kPlugins[0], kPlugins[1]}, {.memory_budget_bytes = 1 << 20});
  const auto fill = [&](int32_t count, const Tensor &value, std::vector<Tensor> *kept = nullptr) {
    return TryRun(context, "Fill", {Ints({1}, {count}), value}, {}, kept);
  };
  const Tensor one = Floats({}, {1});
  std::vector<Tensor> held;
  ASSERT_OK(fill(150000, one, &held));
  EXPECT_FAILS(fill(150000, one), OD_RESOURCE_EXHAUSTED, "float32[150000]", "budget of 1048576");
  held.clear();
  EXPECT_OK(fill(250000, one));
  EXPECT_FAILS(fill(2000, Strings({}, {std::string(1000, 'x')})), OD_RESOURCE_EXHAUSTED, "strings",
               "budget");
  const std::string repeated =
      NumberField(1, OD_FLOAT32) + BytesField(2, ShapeProto({300000})) + FloatField(5, 1);
  const std::string model = NodeDef("c", "Const", {}, {{"value", BytesField(8, repeated)}});
  od_graph *graph = nullptr;
  EXPECT_FAILS(od_graphdef_import(context.get(), model.data(), model.size(), &graph),
               OD_RESOURCE_EXHAUSTED, "node 'c'", "budget");
  EXPECT_OK(fill(250000, one));
}

TEST(Allocation, MoreThanTheMachineHasIsNeverAskedFor) {
  const Context context = StandardContext();
  const Tensor trillion = Ints({2}, {1000000, 1000000});
  EXPECT_FAILS(TryRun(context, "Fill", {trillion, Floats({}, {1})}), OD_RESOURCE_EXHAUSTED,
               "float32[1000000,1000000]");
  EXPECT_FAILS(
      TryRun(context, "Fill", {Ints({1}, {1000000}), Strings({}, {std::string(10000000, 'x')})}),
      OD_RESOURCE_EXHAUSTED, "strings");
}

}  // namespace
}  // namespace odtest
