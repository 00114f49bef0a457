// Counts and fails the process's allocations, by replacing malloc.
#include <cerrno>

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

void *Counted(void *block) {
  live_blocks += block != nullptr;
  return block;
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
  return ShouldFail() ? nullptr : Counted(__libc_malloc(bytes));
}
void *calloc(size_t count, size_t bytes) noexcept {
  return ShouldFail() ? nullptr : Counted(__libc_calloc(count, bytes));
}
void *realloc(void *block, size_t bytes) noexcept {
  if (!block) return malloc(bytes);
  return ShouldFail() ? nullptr : __libc_realloc(block, bytes);
}
void *aligned_alloc(size_t alignment, size_t bytes) noexcept {
  return ShouldFail() ? nullptr : Counted(__libc_memalign(alignment, bytes));
}
void free(void *block) noexcept {
  live_blocks -= block != nullptr;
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

// It allocates nothing of its own.
struct WholeRun {
  od_context *context = nullptr;
  od_graph *graph = nullptr;
  od_session *session = nullptr;
  od_tensor *fetched = nullptr;
  od_tensor *doubled = nullptr;

  od_status Run(const std::string &model, const od_tensor *input) {
    const od_context_options options = {
        sizeof options, OD_CONTEXT_NO_DISCOVERY | OD_CONTEXT_NO_TRIAL, kPlugins, 2, 1};
    OD_TRY(od_context_create(&options, &context));
    OD_TRY(od_graphdef_import(context, model.data(), model.size(), &graph));
    const od_output feed = {od_graph_find(graph, "x"), 0};
    const od_output fetch = {od_graph_find(graph, "y"), 0};
    const od_session_options plan = {sizeof plan, 0, &feed, 1, nullptr, &fetch, 1};
    OD_TRY(od_session_create(graph, &plan, &session));
    OD_TRY(od_session_run(session, nullptr, &input, &fetched));
    const od_op_call call = {sizeof call, 0, "AddV2"};
    const od_tensor *both[] = {fetched, fetched};
    int64_t count = 1;
    return od_run(context, &call, both, 2, &doubled, &count);
  }

  ~WholeRun() {
    od_tensor_release(doubled);
    od_tensor_release(fetched);
    od_session_release(session);
    od_graph_release(graph);
    od_context_release(context);
  }
};

TEST(Allocation, FailingAnyOneGivesAnErrorOrTheRightResultAndNoLeak) {
  const std::string model = PlaceholderDef("x", OD_FLOAT32, {-1, 2}) +
                            ConstDef("w", Floats({2, 1}, {-3, -4})) + NodeDef("n", "Neg", {"w"}) +
                            NodeDef("p", "MatMul", {"x", "n"}) + NodeDef("y", "Relu", {"p", "^w"});
  const Tensor input = Ones({1, 2});
  // This keeps the plugins mapped, so that the dynamic linker's own memory stays out of the count.
  const Context resident = StandardContext();
  ASSERT_OK(WholeRun().Run(model, input.get()));
  int failures = 0;
  for (int64_t nth = 0, made = 1; nth < made; nth++) {
    const int64_t live_before = live_blocks;
    const int64_t start = allocations;
    failing_allocation = start + nth;
    float result = 14;
    {
      WholeRun run;
      od_status status = run.Run(model, input.get());
      if (!status) result = *static_cast<float *>(run.doubled->data);
      failures += status != nullptr;
      od_status_free(status);
    }
    made = std::max(made, allocations - start);
    failing_allocation = -1;
    ASSERT_EQ(live_blocks, live_before) << "allocation " << nth;
    ASSERT_EQ(result, 14) << "allocation " << nth;
    if (nth + 1 == made && allocations - start > nth) made++;
  }
  EXPECT_GT(failures, 100);
}

}  // namespace
}  // namespace odtest
