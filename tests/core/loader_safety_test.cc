// Loading a plugin gives the same outcome whatever came before, and leaves the host as it was.
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cfenv>

#include "tests/core/loader_fixture.h"

// While it is set, memory files are made in this folder instead.
static const char *memory_file_folder;

extern "C" int memfd_create(const char *name, unsigned flags) noexcept {
  return memory_file_folder ? open(memory_file_folder, O_TMPFILE | O_RDWR, 0700)
                            : static_cast<int>(syscall(SYS_memfd_create, name, flags));
}

namespace odtest {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(Loader, NoPluginReplacesAStandardOpWhicheverIsLoadedFirst) {
  const std::string folder = FolderWith({"conflicting", "std"});
  const Context by_call = MakeContext({folder});
  EXPECT_EQ(Who(by_call), 18);
  for (const Context &context : {by_call, MakeContext({folder})}) {
    EXPECT_THAT(Listing(context, OD_LIST_LOAD_ALL),
                ElementsAre(HasSubstr("conflicting: refused"), "std: ready"));
  }
  const Context by_name = MakeContext({folder});
  EXPECT_FAILS(od_context_load_plugin(by_name.get(), (folder + "/0conflicting.so").c_str()),
               OD_ALREADY_EXISTS, "defines op Who", "1std.so");
  EXPECT_EQ(Who(by_name), 18);
}

TEST_F(Loader, ANamedPluginDefinesItsOpBeforeOneThatIsOnlyFound) {
  EXPECT_EQ(Who(MakeContext({FolderWith({"conflicting"}), Sample("first")})), 1);
}

TEST_F(Loader, AnUnannouncedKernelCountsOnlyOnceItsPluginIsNamed) {
  const std::string folder = FolderWith({"secret", "first"});
  const Context context = MakeContext({folder});
  EXPECT_EQ(Who(context, "Secret"), 16);
  EXPECT_EQ(Who(context), Who(MakeContext({folder})));
  EXPECT_EQ(Who(context), 1);
  ASSERT_OK(od_context_load_plugin(context.get(), (folder + "/0secret.so").c_str()));
  EXPECT_EQ(Who(context), 16);
}

TEST_F(Loader, SaysWhereItLookedIfThereAreNoPlugins) {
  const std::string folder = MakeTempFolder();
  EXPECT_FAILS(TryRun(MakeContext({folder}), "Who", {}), OD_NOT_FOUND,
               "no plugins were found at all, in " + folder);
}

TEST_F(Loader, LeavesTheFloatingPointModeAsItWas) {
  EXPECT_EQ(Who(MakeContext({FolderWith({"rounding"})})), 15);
  EXPECT_EQ(std::fegetround(), FE_TONEAREST);
}

TEST(ThreadPool, UsesTheCallersFloatingPointMode) {
  const Context context = MakeContext({}, {.thread_count = 3});
  static std::atomic<int> wanted, wrong, by_workers;
  ASSERT_OK(AddOp(context, "Loop", "() -> ()"));
  ASSERT_OK(AddKernel(context, "Loop", [](od_compute *call) {
    const od_task_fn task = [](void *, int64_t, int64_t, int64_t worker, void *) {
      wrong += std::fegetround() != wanted;
      by_workers += worker != 0;
      usleep(200);
    };
    return od_compute_parallel_for(call, 12, 1, 0, task, nullptr);
  }));
  for (const int mode : {FE_UPWARD, FE_TONEAREST}) {
    std::fesetround(wanted = mode);
    for (by_workers = 0; by_workers < 4;) Require(TryRun(context, "Loop", {}));
  }
  EXPECT_EQ(wrong, 0);
}

TEST_F(Loader, KeepsAPluginMappedIfItMayHaveLeftThreads) {
  for (const std::string name : {"openmp", "own_thread"}) {
    const std::string folder = FolderWith({name});
    Context context = MakeContext({folder});
    EXPECT_EQ(Who(context, "Threads"), 2);
    EXPECT_OK(od_context_unload_plugin(context.get(), "threaded"));
    context.reset();
    EXPECT_TRUE(IsMapped(folder, "0" + name + ".so"));
  }
}

TEST_F(Loader, ReloadingSuchAPluginLeaksNoDescriptor) {
  const std::string folder = FolderWith({"openmp"});
  const Context context = MakeContext({folder + "/0openmp.so"}, {.flags = OD_CONTEXT_NO_TRIAL});
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto before = descriptors();
  for (int round = 0; round < 5; round++) {
    Settled(FolderWith({"openmp"}, folder));
    ASSERT_OK(od_context_reload_plugin(context.get(), "threaded"));
    EXPECT_EQ(Who(context, "Threads"), 2);
  }
  EXPECT_EQ(descriptors(), before);
}

TEST_F(Loader, ManyContextsShareAPluginThatHasStaticTls) {
  const std::string folder = Settled(FolderWith({"static_tls"}));
  std::vector<Context> contexts;
  for (int i = 0; i < 50; i++) {
    contexts.push_back(MakeContext({folder}));
    ASSERT_EQ(Who(contexts.back(), "Threads"), 1);
  }
}

TEST_F(Loader, AVerdictFollowsThePluginsLibraries) {
  const std::string root = MakeTempFolder();
  for (const char *folder : {"/plugins", "/libraries"})
    std::filesystem::create_directory(root + folder);
  const std::string plugins = FolderWith({"stamp_dependent"}, root + "/plugins");
  const auto state_with = [&](const std::string &library) {
    if (!library.empty()) WriteFile(root + "/libraries/libnumber.so", ReadFile(Sample(library)));
    return Listing(MakeContext({Settled(plugins)}), OD_LIST_LOAD_ALL)[0];
  };
  EXPECT_THAT(state_with(""), HasSubstr("refused: it cannot be loaded: libnumber.so"));
  EXPECT_EQ(state_with("libnumber"), "stamp: ready");
  EXPECT_THAT(state_with("libnumber_crashing"), HasSubstr("refused: it crashed"));
}

TEST_F(Loader, ASlowStartIsTriedAgain) {
  const std::string folder = Settled(FolderWith({"slow"}));
  const od_context_options options = {.trial_timeout_ms = 1000};
  const Context context = MakeContext({folder}, options);
  setenv("SAMPLE_IS_SLOW", "1", 1);
  EXPECT_FAILS(TryRun(context, "Who", {}), OD_NOT_FOUND, "hung while starting");
  unsetenv("SAMPLE_IS_SLOW");
  EXPECT_EQ(Who(MakeContext({folder}, options)), 17);
  EXPECT_EQ(Who(context), 17);
}

TEST_F(Loader, ALackOfDescriptorsFailsOneCallAndChangesNoChoice) {
  for (int spare = 0; spare < 6; spare++) {
    const std::string folder = FolderWith({"first", "humble"});
    const Context context = MakeContext({folder, folder + "/1humble.so"});
    rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    const int lowest_free = dup(0);
    close(lowest_free);
    const rlimit lowered = {static_cast<rlim_t>(lowest_free + spare), before.rlim_max};
    setrlimit(RLIMIT_NOFILE, &lowered);
    std::vector<Tensor> outputs;
    od_status status = TryRun(context, "Who", {}, {}, &outputs);
    setrlimit(RLIMIT_NOFILE, &before);
    if (status) {
      EXPECT_FAILS(status, OD_RESOURCE_EXHAUSTED, "0first.so");
    } else {
      EXPECT_THAT(Values<int32_t>(outputs[0]), ElementsAre(1));
    }
    EXPECT_EQ(Who(context), 1);
    EXPECT_OK(od_context_reload_plugin(context.get(), "first"));
  }
}

// Runs `work` in a child that has a new file system, mounted noexec. Empty if it cannot have one.
std::string WithNoexecFolder(const std::function<std::string(const std::string &)> &work) {
  const std::string folder = MakeTempFolder();
  const std::string user = "0 " + std::to_string(getuid()) + " 1";
  const std::string group = "0 " + std::to_string(getgid()) + " 1";
  return InChild([&]() -> std::string {
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) return "";
    WriteFile("/proc/self/setgroups", "deny");
    WriteFile("/proc/self/uid_map", user);
    WriteFile("/proc/self/gid_map", group);
    return mount("none", folder.c_str(), "tmpfs", MS_NOEXEC, "mode=700") == 0 ? work(folder) : "";
  });
}

TEST_F(Loader, RespectsANoexecMount) {
  const std::string state = WithNoexecFolder([](const std::string &folder) {
    return Listing(MakeContext({FolderWith({"first"}, folder)}), OD_LIST_LOAD_ALL)[0];
  });
  if (state.empty()) GTEST_SKIP() << "this process cannot mount a file system";
  EXPECT_EQ(state, "first: refused: it is on a file system that is mounted noexec");
}

TEST_F(Loader, MapsTheFileInPlaceIfItsCopyMayNotRun) {
  const std::string plugins = FolderWith({"second"});
  const std::string who = WithNoexecFolder([&](const std::string &folder) {
    memory_file_folder = folder.c_str();
    return std::to_string(Who(MakeContext({plugins})));
  });
  if (who.empty()) GTEST_SKIP() << "this process cannot mount a file system";
  EXPECT_EQ(who, "2");
}

}  // namespace
}  // namespace odtest
