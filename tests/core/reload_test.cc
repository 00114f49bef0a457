// Unloading and reloading. OPDOCK_TEST_RELOADS sets the length of the soak.
#include <dlfcn.h>
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <thread>

#include "tests/support/graphs.h"

namespace odtest {
namespace {

using testing::ElementsAre;

std::string Build(const std::string &name) {
  return ReadFile("tests/fixtures/stamp_" + name + ".so");
}

int64_t OpenDescriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

// Stamp gives 100 times its input, and then the digits of the builds that made and ran its kernel.
class Reload : public testing::Test {
 protected:
  Reload() {
    const od_output x = graph_.Placeholder("x", {}, OD_INT32);
    const od_output folded = graph_.Add("folded", "Stamp", {graph_.Const("zero", Ints({}, {0}))});
    session_ = Session(graph_, {x}, {graph_.Add("y", "Stamp", {x}), folded});
    graph_ = Graph(nullptr);
  }

  // In place, as cp does.
  od_status ReloadAs(const std::string &bytes) {
    WriteFile(path_, bytes);
    return od_context_reload_plugin(context_.get(), "stamp");
  }

  int32_t ByName(const Tensor &x) { return Values<int32_t>(RunOp(context_, "Stamp", {x}))[0]; }

  int32_t ByPrepared(const Tensor &x) {
    const Tensor y = Ints({}, {0});
    const od_tensor *input = x.get();
    od_tensor *output = y.get();
    Require(od_prepared_run(prepared_.get(), &input, &output));
    return Values<int32_t>(y)[0];
  }

  int32_t BySession(const Tensor &x) {
    const std::vector<Tensor> results = session_.Run({x});
    const int32_t y = Values<int32_t>(results[0])[0];
    EXPECT_EQ(Values<int32_t>(results[1])[0], y % 100)
        << "the folded constant is from another build";
    return y;
  }

  std::vector<int32_t> AllWays() { return {ByName(seven_), ByPrepared(seven_), BySession(seven_)}; }

  int MappedBuilds() const {
    std::istringstream maps(ReadFile("/proc/self/maps"));
    int count = 0;
    for (std::string line; std::getline(maps, line);) {
      count += line.find(" r-xp ") != std::string::npos &&
               line.find(path_.substr(path_.size() - 24)) != std::string::npos;
    }
    return count;
  }

  static std::string Install(const std::string &build) {
    std::string path = MakeTempFolder() + "/stamp.so";
    WriteFile(path, Build(build));
    return path;
  }

  const std::string path_ = Install("1");
  const Tensor seven_ = Ints({}, {7});
  Context context_ = MakeContext({path_});
  Prepared prepared_ = Prepare(context_, "Stamp", {od_spec_like(seven_.get())});
  Graph graph_{context_};
  Session session_;
  using Way = int32_t (Reload::*)(const Tensor &);
  const std::vector<Way> ways_ = {&Reload::ByName, &Reload::ByPrepared, &Reload::BySession};
};

TEST_F(Reload, OverwritingTheFileChangesNothingUntilItIsReloaded) {
  const od_schema *schema = nullptr;
  ASSERT_OK(od_context_find_op(context_.get(), "Stamp", &schema));
  WriteFile(path_, "");
  EXPECT_THAT(AllWays(), ElementsAre(711, 711, 711));
  ASSERT_OK(ReloadAs(Build("2")));
  EXPECT_EQ(MappedBuilds(), 2);
  EXPECT_THAT(AllWays(), ElementsAre(722, 722, 722));
  EXPECT_EQ(MappedBuilds(), 1);
  EXPECT_STREQ(schema->inputs[0]->name, "x");
}

TEST_F(Reload, ACallInFlightFinishesOnTheOldCode) {
  int32_t build = 1;
  for (const Way way : ways_) {
    const Tensor held = Ints({}, {-1});
    auto *gate = static_cast<std::atomic<int32_t> *>(held->data);
    std::thread caller([&, build] { EXPECT_EQ((this->*way)(held), 500 + 11 * build); });
    while (*gate != -2) std::this_thread::yield();
    build = 3 - build;
    EXPECT_OK(ReloadAs(Build(std::to_string(build))));
    EXPECT_THAT(AllWays(), testing::Each(700 + 11 * build));
    EXPECT_EQ(MappedBuilds(), 2);
    *gate = 5;
    caller.join();
    EXPECT_EQ(MappedBuilds(), 1);
  }
}

TEST_F(Reload, IsRefusedAndTheOldBuildKeepsServing) {
  EXPECT_FAILS(ReloadAs(Build("2").substr(0, 3000)), OD_INVALID_ARGUMENT, "cannot reload", path_,
               "truncated");
  EXPECT_FAILS(ReloadAs(Build("changed")), OD_FAILED_PRECONDITION, "changes the schema of Stamp");
  EXPECT_FAILS(ReloadAs(ReadFile("tests/fixtures/first.so")), OD_FAILED_PRECONDITION,
               "now the plugin 'first'");
  Tensor token = RunOp(context_, "MakeToken", {});
  EXPECT_FAILS(ReloadAs(Build("2")), OD_FAILED_PRECONDITION, "still live");
  EXPECT_FAILS(od_context_reload_plugin(context_.get(), "other"), OD_NOT_FOUND, "'other'");
  EXPECT_THAT(AllWays(), ElementsAre(711, 711, 711));
  EXPECT_EQ(MappedBuilds(), 1);
  token.reset();
  EXPECT_OK(od_context_reload_plugin(context_.get(), path_.c_str()));
  EXPECT_EQ(ByName(seven_), 722);

  const Context in_place = MakeContext({Install("1")}, {.flags = OD_CONTEXT_MAP_IN_PLACE});
  EXPECT_FAILS(od_context_reload_plugin(in_place.get(), "stamp"), OD_FAILED_PRECONDITION,
               "in place");
}

TEST_F(Reload, IsRefusedOnceADeviceHasBeenUsed) {
  const Context context = MakeContext({"tests/sdk/cli/toy_device.so"});
  ASSERT_OK(od_context_reload_plugin(context.get(), "tests/sdk/cli/toy_device.so"));
  od_stream *stream = nullptr;
  ASSERT_OK(od_context_stream(context.get(), "toy:0", &stream));
  for (const auto change : {od_context_reload_plugin, od_context_unload_plugin}) {
    EXPECT_FAILS(change(context.get(), "tests/sdk/cli/toy_device.so"), OD_FAILED_PRECONDITION,
                 "toy:0 is in use");
  }
}

TEST_F(Reload, AnUnloadedPluginIsUnmappedAfterTheLastThingThatItMade) {
  Tensor token = RunOp(context_, "MakeToken", {});
  EXPECT_EQ(ByName(seven_), 711);
  ASSERT_OK(od_context_unload_plugin(context_.get(), "stamp"));
  EXPECT_FAILS(TryRun(context_, "Stamp", {seven_}), OD_NOT_FOUND, "the host unloaded it");
  EXPECT_EQ(ByPrepared(seven_), 711);
  EXPECT_EQ(BySession(seven_), 711);
  prepared_.reset();
  session_ = Session();
  WriteFile(path_, Build("changed"));
  ASSERT_OK(od_context_load_plugin(context_.get(), path_.c_str()));
  EXPECT_EQ(ByName(seven_), 733);
  EXPECT_FAILS(TryRun(context_, "UseToken", {token}), OD_FAILED_PRECONDITION, "another build");
  EXPECT_EQ(MappedBuilds(), 2);
  token.reset();
  EXPECT_EQ(MappedBuilds(), 1);
  ASSERT_OK(od_context_unload_plugin(context_.get(), path_.c_str()));
  EXPECT_EQ(MappedBuilds(), 0);
}

TEST_F(Reload, APluginThatCannotBeUnmappedSaysSoAndIsMappedOnce) {
  const std::string path = "tests/fixtures/stamp_resident.so";
  const Context context = MakeContext({path});
  EXPECT_FAILS(od_context_unload_plugin(context.get(), "stamp"), OD_FAILED_PRECONDITION,
               "cannot be unmapped safely");
  const int64_t descriptors = OpenDescriptors();
  for (int i = 0; i < 3; i++)
    EXPECT_THAT(Values<int32_t>(RunOp(MakeContext({path}), "Stamp", {seven_})), ElementsAre(766));
  EXPECT_EQ(OpenDescriptors(), descriptors);
}

TEST_F(Reload, WhileEightThreadsDispatch) {
  const char *wanted = getenv("OPDOCK_TEST_RELOADS");
  const int64_t reloads = wanted ? strtoll(wanted, nullptr, 10) : 200;
  const std::string builds[] = {Build("1"), Build("2")};
  // Odd while a reload is under way; half of it is then the number that have finished.
  std::atomic<int64_t> phase = 0;
  const auto soak = [&](int64_t count) {
    std::atomic<bool> is_over = false;
    std::vector<std::thread> threads;
    threads.reserve(8);
    for (size_t i = 0; i < 8; i++) {
      threads.emplace_back([&, way = ways_[i % ways_.size()]] {
        while (!is_over) {
          const int64_t before = phase;
          const int32_t result = (this->*way)(seven_);
          ASSERT_TRUE(result == 711 || result == 722) << result;
          ASSERT_TRUE(before % 2 || phase != before || result == 711 + 11 * (before / 2 % 2))
              << result;
          std::this_thread::yield();
        }
      });
    }
    for (int64_t i = 0; i < count; i++) {
      EXPECT_OK(ReloadAs(builds[(++phase + 1) / 2 % 2]));
      phase++;
      std::this_thread::yield();
    }
    is_over = true;
    for (std::thread &thread : threads) thread.join();
    AllWays();
  };
  soak(20);
  const int64_t descriptors = OpenDescriptors();
  const size_t heap = mallinfo2().uordblks;
  soak(reloads);
  EXPECT_EQ(MappedBuilds(), 1);
  EXPECT_EQ(OpenDescriptors(), descriptors);
  // Each new arena of malloc's own counts for some 3 KB.
  EXPECT_LE(mallinfo2().uordblks, heap + 32768);
}

// ThreadSanitizer does not follow a fork of several threads.
#ifndef __SANITIZE_THREAD__
TEST_F(Reload, AForkedChildMakesAContextAndReleasesItAtExit) {
  std::atomic<bool> is_over = false;
  std::thread reloader([&] {
    // AddressSanitizer's own locks may be held at a fork.
    while (!is_over && !dlsym(RTLD_DEFAULT, "__asan_init")) {
      EXPECT_OK(od_context_reload_plugin(context_.get(), "stamp"));
    }
  });
  static od_context *own = nullptr;
  const char *path = "tests/fixtures/stamp_2.so";
  const od_context_options options = {sizeof options, OD_CONTEXT_NO_DISCOVERY | OD_CONTEXT_NO_TRIAL,
                                      &path, 1};
  for (int i = 0; i < 20; i++) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      // The status shows that the release has returned, and skips the other threads' leaks.
      const int failed = atexit([] {
        od_context_release(own);
        _exit(42);
      });
      if (failed || od_context_create(&options, &own) || od_context_reload_plugin(own, path))
        _exit(1);
      if (Values<int32_t>(RunOp({own, [](od_context *) {}}, "Stamp", {seven_}))[0] != 722) _exit(2);
      // Its static objects are destroyed before the handler runs.
      if (od_context_load_plugin(own, "tests/fixtures/Ones.so")) _exit(3);
      exit(0);
    }
    int status = 0;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    EXPECT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) == 42) << status;
  }
  is_over = true;
  reloader.join();
}
#endif

}  // namespace
}  // namespace odtest
